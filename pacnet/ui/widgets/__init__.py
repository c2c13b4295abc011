"""The components of the windows."""
