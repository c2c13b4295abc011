"""Players: network agents, the look-ahead, and policies written in Python."""
