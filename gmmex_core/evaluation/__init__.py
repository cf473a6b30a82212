"""Scoring models against labels."""
