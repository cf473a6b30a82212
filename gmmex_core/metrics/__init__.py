"""Matching detections to ground truth: average precision, count errors and the confusion matrix."""
