"""The sample project, and the pictures that are generated for it."""
