"""Training an object detector."""
