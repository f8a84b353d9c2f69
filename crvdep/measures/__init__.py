"""Measures of dependence, each written once against the model contract."""
