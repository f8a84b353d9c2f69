"""Integrals, series and proposals that only the posteriors need."""
