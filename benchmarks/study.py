"""The default Weifang study as a whole process, tables, figures and page included, against Keras's 32 fits.

    python -m benchmarks.study [--epochs 200] [--keras-seconds COLD WARM] [FILE]

The peer is that of benchmarks.networks_speed, and does nothing but fit. Each side runs with an empty compile
cache and then with a warm one. Keras keeps none unless told to, so its cold run is its usual one. Each of our
runs has a new output folder, so nothing is resumed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SHARED, STATIONCAST, measure

STATES = ("cold", "warm")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", default=SHARED / "data/papers/weifang.csv")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--keras-seconds", type=float, nargs=2, help="its times here, to skip its runs")
    args = parser.parse_args()
    study = *STATIONCAST, "study", "weifang", args.file, "--set", f"epochs={args.epochs}"
    keras = sys.executable, "-m", "benchmarks.networks_speed", args.file, "--only", "keras"

    with tempfile.TemporaryDirectory() as scratch:
        cache = str(Path(scratch, "compiled"))
        os.environ |= {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        ours = [measure(*study, "-o", Path(scratch, state)) for state in STATES]
        cold, warm = args.keras_seconds or [measure(*keras, "--epochs", args.epochs).seconds for _ in STATES]
    print(f"keras, fits only: {cold:.1f} s cold, {warm:.1f} s warm{' (given)' * bool(args.keras_seconds)}")
    for state, cost in zip(STATES, ours, strict=True):
        ratios = f"{cold / cost.seconds:.1f}x cold Keras's speed, {warm / cost.seconds:.1f}x warm"
        print(f"study, {state} {cost}  {ratios}")


if __name__ == "__main__":
    main()
