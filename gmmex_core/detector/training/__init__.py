"""Training an object detector, and the baselines of Hariharan et al."""
