"""The Parts workspace."""
