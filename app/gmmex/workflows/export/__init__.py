"""Writing a project's labels, models and reports as files."""
