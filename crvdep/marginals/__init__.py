"""One-dimensional Lévy measures."""
