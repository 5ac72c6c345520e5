"""Forecasting models. Each sees a `History` and nothing else."""
