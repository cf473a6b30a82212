"""Solving Eq. 1 and Eq. 4 of the paper, and the line search for the margin."""
