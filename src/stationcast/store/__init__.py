"""Saved models, and readings and forecasts in Delta tables."""
