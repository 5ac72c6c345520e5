"""Where a run happens: local cores, Spark, or a stream."""
