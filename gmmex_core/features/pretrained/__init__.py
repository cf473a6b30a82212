"""The feature map of a small pretrained network, DINOv2-small."""
