"""Sliding linear filters over feature pyramids."""
