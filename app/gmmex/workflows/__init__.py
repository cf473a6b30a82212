"""What the window and the command line both do, as plain functions."""
