"""From files as people have them to clean series.

`inputs` and `sources` open what was given, and `formats` picks a reader for each file, most of them built on
`table`. A reader gives a `Record` in the file's own units, `clean` converts and checks it, `aggregate` takes
hours to days to months, and `steps` joins the files. `options` is what the user says,
and `notes` what is said back.
"""
