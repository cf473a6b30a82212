"""Images, feature maps and their pyramids."""
