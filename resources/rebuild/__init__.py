"""The commands that rebuild the learned files in gmmex_resources. They are not installed."""
