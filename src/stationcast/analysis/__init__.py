"""Describing a record: normals, trends, breaks, cycles and memory. Nothing here forecasts."""
