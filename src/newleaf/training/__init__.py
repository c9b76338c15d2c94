"""Fitting heads to examples."""
