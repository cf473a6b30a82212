"""Training parts, keypoints and detectors from a project's labels."""
