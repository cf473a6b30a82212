"""The Welcome workspace."""
