"""A study's analyses and the figures of its record, made in other processes while the networks train.

Both hold the GIL, which the fits need between epochs, so threads would not do.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path

from stationcast.core.parallel import cores, pmap
from stationcast.report import style
from stationcast.studies.design import Exhibit, Paper, Setup


@contextmanager
def describing(
    paper: Paper, setup: Setup, series: Exhibit, folder: Path | None
) -> Iterator[Callable[[], list[Exhibit]]]:
    """Gives a function that waits for `series` and the analyses, whose charts it draws into `folder`."""
    # The user's own models stay behind, since they may not pickle.
    jobs = [partial(_drawn, [series], folder), partial(_described, paper, replace(setup, added=()), folder)]

    def gather(run: Callable) -> list[Exhibit]:
        return [exhibit for some in run(call, jobs) for exhibit in some]

    if folder is None or cores() == 1:
        yield partial(gather, map)
        return
    with ThreadPoolExecutor(1) as waiter:
        yield waiter.submit(copy_context().run, gather, pmap).result


def _described(paper: Paper, setup: Setup, folder: Path | None) -> list[Exhibit]:
    return _drawn(paper.describe(setup), folder)


def _drawn(exhibits: list[Exhibit], folder: Path | None) -> list[Exhibit]:
    for exhibit in exhibits:
        if folder and isinstance(exhibit.content, dict):
            style.save(exhibit.content, folder / exhibit.stem)
    return exhibits
