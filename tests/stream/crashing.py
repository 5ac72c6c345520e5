"""`python -m tests.stream.crashing POINT ARGUMENTS...` runs stationcast and kills it at a named point."""

import sys
from pathlib import Path

import psutil
from deltalake import DeltaTable

from stationcast.cli.main import main
from stationcast.engines.stream import local_consumer
from stationcast.engines.stream.kafka import Kafka
from stationcast.store.delta import Table


def die():
    psutil.Process().kill()


def at(owner, name, after=False, when=lambda *_, **__: True):
    real = getattr(owner, name)

    def patched(*arguments, **options):
        chosen = when(*arguments, **options)
        if chosen and not after:
            die()
        result = real(*arguments, **options)
        return die() if chosen else result

    return lambda: setattr(owner, name, patched)


def commit_of(name):
    return lambda table, add, marks=None, remove=(): table.uri.endswith(name) and add and not remove


def half_written(path, content):
    if "readings" in str(path):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
    return "readings" in str(path)


POINTS = {
    "after-poll": at(local_consumer, "write_messages"),
    "during-a-file-write": at(Path, "write_bytes", when=half_written),
    "before-the-commit": at(Table, "commit", when=commit_of("readings")),
    "after-the-commit": at(Table, "commit", after=True, when=commit_of("readings")),
    **{
        f"after-{name}": at(Table, "commit", True, commit_of(name))
        for name in ("daily", "monthly", "stations", "forecasts")
    },
    "after-publishing": at(Kafka, "send", after=True),
    "during-compaction": at(Table, "commit", when=lambda table, add, marks=None, remove=(): remove),
    "during-vacuum": at(DeltaTable, "cleanup_metadata"),
}

if __name__ == "__main__":
    POINTS[sys.argv.pop(1)]()
    main()
