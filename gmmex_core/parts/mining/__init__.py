"""Finding further positives for a part's exemplar."""
