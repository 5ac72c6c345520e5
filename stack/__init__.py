"""A real Kafka broker, HDFS and Spark cluster on loopback, for the demo, the tests and the benchmarks."""
