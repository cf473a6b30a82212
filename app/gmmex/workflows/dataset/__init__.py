"""A project's images and labels: reading, choosing, editing and splitting them."""
