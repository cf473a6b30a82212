"""The models that a project holds: loading, managing and looking inside them."""
