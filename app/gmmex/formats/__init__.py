"""Reading the image and label files that users bring."""
