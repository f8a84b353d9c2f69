"""Numerical tools that know nothing of random measures."""
