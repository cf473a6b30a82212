"""Gaussian statistics of the background and of a category, and the whitening and LDA filters that they give."""
