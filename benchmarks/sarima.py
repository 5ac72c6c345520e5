"""Automatic SARIMA over a panel, as whole processes on all cores, against statsforecast and pmdarima.

    python -m benchmarks.sarima [--series 12] [--pmdarima-series 2]

Every tool gets the same series of the Chinese panel, with their few gaps filled, and forecasts 12 months.
pmdarima gets only the first few, and its time is scaled to the panel.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SHARED, STATIONCAST, measure

STATSFORECAST = """
import sys, polars as pl
from statsforecast import StatsForecast
from statsforecast.models import AutoARIMA
series = pl.col("station") + pl.col("variable")
table = pl.read_parquet(sys.argv[1]).select(unique_id=series, ds="time", y="value")
StatsForecast([AutoARIMA(season_length=12)], freq="1mo", n_jobs=-1).forecast(df=table, h=12, level=[80])
"""
PMDARIMA = """
import sys, joblib, pmdarima, polars as pl
def one(values):
    return pmdarima.auto_arima(values, m=12, error_action="ignore").predict(12, return_conf_int=True)
parts = pl.read_parquet(sys.argv[1]).partition_by("station", "variable")[: int(sys.argv[2])]
joblib.Parallel(-1)(joblib.delayed(one)(part["value"].to_numpy()) for part in parts)
"""


def write_panel(count: int, path: Path) -> None:
    from dataclasses import replace

    import numpy as np
    import polars as pl

    from stationcast.core.panel import Panel
    from stationcast.models.common.filling import filled

    panel = Panel.from_table(pl.read_parquet(SHARED / "data/panels/china.parquet"), "monthly")
    panel = panel.take(np.flatnonzero(~np.isnan(panel.values[:, [0, -1]]).any(axis=1))[:count])
    values = np.array([filled(row, 12) for row in panel.values]).clip(*panel.bounds(panel.periods))
    replace(panel, values=values).to_table().write_parquet(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--series", type=int, default=12)
    parser.add_argument("--pmdarima-series", type=int, default=2, help="0 leaves it out.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "panel.parquet")
        write_panel(args.series, file)
        ours = (*STATIONCAST, "forecast", file, "--model", "sarima", "--horizon", 12, "--no-verify")
        costs = {
            "sarima": measure(*ours),
            "sarima, harmonics=false": measure(*ours, "--set", "harmonics=false"),
            "statsforecast": measure(sys.executable, "-c", STATSFORECAST, file),
        }
        seconds = {name: cost.seconds for name, cost in costs.items()}
        if few := args.pmdarima_series:
            costs[f"pmdarima, {few} series"] = cost = measure(sys.executable, "-c", PMDARIMA, file, few)
            seconds["pmdarima"] = cost.seconds * args.series / few
    for name, cost in costs.items():
        print(f"{name:26}{cost}")
    for peer in list(seconds)[2:]:
        for name in list(seconds)[:2]:
            print(f"{name} is {seconds[peer] / seconds[name]:.1f}x as fast as {peer}")


if __name__ == "__main__":
    main()
