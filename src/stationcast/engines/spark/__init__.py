"""Runs on a Spark cluster. The stream's Spark consumer is in `stream`."""
