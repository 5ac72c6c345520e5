"""Scores of hindcasts, with intervals and tests."""
