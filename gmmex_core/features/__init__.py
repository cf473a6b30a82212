"""From pixels to numbers: HOG, its pyramid, templates and the image code."""
