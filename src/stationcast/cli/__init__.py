"""The command line: a thin caller of `stationcast.api`."""
