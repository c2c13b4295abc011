"""Scoring players on test and validation games, with confidence intervals."""
