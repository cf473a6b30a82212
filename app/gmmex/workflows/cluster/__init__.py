"""Running jobs on a Dask cluster. This needs the `cluster` extra."""
