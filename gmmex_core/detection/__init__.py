"""Applying filters to photographs."""
