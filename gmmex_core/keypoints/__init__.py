"""Placing an object's named keypoints."""
