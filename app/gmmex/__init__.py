"""The gmmex application: project files, label formats, workflows, the command line and the window."""
