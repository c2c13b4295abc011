"""The kernel in which a policy plays: read sensors, select an action, step."""
