"""Drawing what filters respond to, and rebuilding an object from its parts' pictures."""
