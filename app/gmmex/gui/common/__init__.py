"""The state and widgets that two or more workspaces share."""
