.PHONY: stack stack-stop stream-demo faults

stack: $(FULL) ## Start Kafka, HDFS and Spark on loopback (needs Java 17 and Maven)
	$(PYTHON) -m stack up

stack-stop: $(FULL) ## Stop them
	$(PYTHON) -m stack down

stream-demo: $(FULL) ## Run the example record through Kafka, Spark and HDFS
	$(PYTHON) -m stack.demo

faults: $(FULL) ## Kill, pause and starve the stream, and check that no reading is lost or doubled
	STATIONCAST_FAULTS=all $(PYTHON) -m pytest -v tests/stream/test_faults.py
