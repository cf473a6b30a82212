"""Find: searching a project from one box, reviewing the matches, and turning them into labels or files."""
