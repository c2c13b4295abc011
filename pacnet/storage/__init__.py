"""Archives, atomic writes and run directories."""
