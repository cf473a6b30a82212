"""Find: searching a collection from one box, and learning from accepted and rejected matches."""
