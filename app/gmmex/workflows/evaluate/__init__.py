"""Scoring a project's models on its labelled images."""
