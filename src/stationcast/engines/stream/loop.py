"""The loop that both streaming engines run: one thread stores readings, and another follows them through."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from threading import Event
from typing import TypeAlias

from deltalake.exceptions import DeltaError

from stationcast.engines.stream.updater import Updater
from stationcast.store.tables import brief

log = logging.getLogger("stationcast.stream")

Ingest: TypeAlias = Callable[[Event, bool], None]
"""Stores readings until the event is set or, if the flag is true, until it has caught up."""

_PAUSE = 0.1
_TRIES = 6  # in a run that is to end; one that follows a feed never gives up


def run(ingest: Ingest, updater: Updater, stop: Event, once: bool) -> None:
    """Until `stop`, or with `once` until all that was waiting has been forecast and published."""
    if once:
        _patiently(partial(ingest, stop, True), stop, _TRIES)
        _patiently(partial(updater.step, stop), stop, _TRIES)
        return

    def follow() -> None:
        try:
            while not stop.wait(_PAUSE):
                _patiently(partial(updater.step, stop), stop)
        finally:
            stop.set()

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(copy_context().run, follow)  # the context holds the limit on cores
        try:
            _patiently(partial(ingest, stop, False), stop)
        finally:
            stop.set()
        following.result()


def _patiently(work: Callable[[], None], stop: Event, tries: int | None = None) -> None:
    """Start again after a fault of a broker, a disk or HDFS. All state is in the store, so that is safe."""
    failures = 0
    while True:
        began = time.monotonic()
        try:
            return work()
        except (OSError, DeltaError) as error:
            failures = failures + 1 if time.monotonic() - began < 300 else 1
            if failures == tries:
                raise OSError(brief(error)) from None
            pause = min(2 ** (failures - 2), 10)
            log.warning("%s. Trying again in %g s.", brief(error).rstrip(". "), pause)
            if stop.wait(pause):
                return None
