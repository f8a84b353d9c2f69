"""Running chapters with other parameters, and building the site."""
