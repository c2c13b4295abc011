"""Explaining one agent, and comparing trainings."""
