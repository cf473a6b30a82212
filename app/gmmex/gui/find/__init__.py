"""The Find workspace."""
