"""Running chapters with other parameters, and building the site."""


class RerunError(Exception):
    """Something that the user can put right. The message says what."""
