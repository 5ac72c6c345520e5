"""A live feed, from a topic or a folder to published forecasts.

`loop` runs two threads. One stores readings: `local_consumer`, `spark_consumer` or `watcher`. The other runs
the `updater`, which derives days and months. `outlooks` then finds the stations that are due under a
`schedule`, and `issuing` makes their forecasts.
"""
