"""Gaussian models of the background and of a category."""
