"""Running a detector on image files or on a project's images."""
