"""A model as one HTML file that needs nothing else."""
