"""`stationcast forecast` against AutoETS, as whole processes on all cores.

    python -m benchmarks.forecast [--share 1]

AutoETS takes minutes on the large panel. With --share 10 it gets every tenth station; its time on one station
is taken off as start-up, and the rest is scaled to the whole.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import SHARED, STATIONCAST, measure

AUTOETS = (sys.executable, "-m", "benchmarks.autoets")
LARGE = SHARED / "data/panels/large.parquet"
OXFORD = SHARED / "formats/metoffice-historic/oxforddata.txt"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--share", type=int, default=1)
    share = parser.parse_args().share

    peer, ours = measure(*AUTOETS, OXFORD), measure(*STATIONCAST, "forecast", OXFORD, repeats=3)
    print(f"one station, verified  {ours}   AutoETS {peer}   {peer.seconds / ours.seconds:.1f}x (target 2)")
    with tempfile.TemporaryDirectory() as scratch:
        large = pl.read_parquet(LARGE)
        stations = large["station"].unique().sort()
        paths = {name: Path(scratch, f"{name}.parquet") for name in ("one", "share", "tenfold")}
        large.filter(station=stations[0]).write_parquet(paths["one"])
        large.filter(pl.col("station").is_in(stations[::share].to_list())).write_parquet(paths["share"])
        copies = (large.with_columns(station=f"{copy}-" + pl.col("station")) for copy in range(10))
        pl.concat(copies).write_parquet(paths["tenfold"])

        start = measure(*AUTOETS, paths["one"]).seconds if share > 1 else 0
        seconds = start + (measure(*AUTOETS, paths["share"]).seconds - start) * len(stations) / len(
            stations[::share]
        )
        print(f"large.parquet: AutoETS {seconds:.0f} s")
        for flag, target, repeats in (("--no-verify", 50, 3), ("--verify", 5, 1)):
            once, tenfold = (
                measure(
                    *STATIONCAST, "forecast", path, flag, "-o", Path(scratch, "out.parquet"), repeats=repeats
                )
                for path in (LARGE, paths["tenfold"])
            )
            print(f"{flag:<22} {once}   {seconds / once.seconds:.0f}x (target {target})")
            growth = tenfold.seconds / once.seconds
            print(f"  ten times the panel  {tenfold}   {growth:.1f}x the time (at most 12)")


if __name__ == "__main__":
    main()
