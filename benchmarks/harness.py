"""Times a whole process, with the peak memory of it and its workers."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import psutil

SHARED = Path(__file__).parents[2] / "shared"
STATIONCAST = (sys.executable, "-m", "stationcast")


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.megabytes:6.0f} MB"


def measure(*command: object, repeats: int = 1) -> Cost:
    """The quickest of `repeats` runs. Stops if the command fails."""
    return min(_once([str(word) for word in command]) for _ in range(repeats))


def _once(command: list[str]) -> Cost:
    peak = 0
    ended = Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        while not ended.wait(0.05):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        Thread(target=watch, args=(psutil.Process(process.pid),), daemon=True).start()
        failed = process.wait()
        seconds = time.perf_counter() - began
        ended.set()
        if failed:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{errors.read()}")
    return Cost(seconds, peak / 1e6)
