"""The built-in feature map: histograms of oriented gradients."""
