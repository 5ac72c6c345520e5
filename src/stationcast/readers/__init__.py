"""From files as people have them to clean series.

`sources` opens files and `formats` picks a reader for each. The reader gives a `Record` in the file's own
units, `clean` converts and checks it, and `aggregate` takes hours to days to months.
"""
