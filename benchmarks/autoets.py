"""The peer for speed: what a user would write to get six months with an 80% range from AutoETS.

python -m benchmarks.autoets FILE.parquet|METOFFICE.txt
"""

import sys

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, Naive


def met_office(path):
    names = ["year", "month", "tmax", "tmin", "af", "precip", "sunshine", "remark"]
    wide = pd.read_csv(path, sep=r"\s+", skiprows=7, names=names, dtype=str)
    wide = wide.apply(lambda column: pd.to_numeric(column.str.rstrip("*#"), errors="coerce"))
    wide = wide.assign(
        time=pd.to_datetime(wide[["year", "month"]].assign(day=1)), tmean=(wide.tmax + wide.tmin) / 2
    )
    return wide.melt("time", ["tmean", "tmax", "tmin", "precip", "sunshine"]).dropna().assign(station="one")


def main(path):
    table = pd.read_parquet(path) if path.endswith(".parquet") else met_office(path)
    table = table.assign(unique_id=table.station + "/" + table.variable, ds=pd.to_datetime(table.time))
    wide = table.pivot(index="ds", columns="unique_id", values="value").asfreq("MS")
    # AutoETS takes no gaps: fill those inside a record with the calendar month's mean.
    inside = wide.ffill().notna() & wide.bfill().notna()
    wide = wide.fillna(wide.groupby(wide.index.month).transform("mean")).fillna(wide.mean()).where(inside)
    series = wide.melt(ignore_index=False, value_name="y").dropna().reset_index()
    jobs = -1 if wide.shape[1] > 20 else 1  # workers would only slow one station down
    forecaster = StatsForecast([AutoETS(season_length=12)], freq="MS", n_jobs=jobs, fallback_model=Naive())
    print(forecaster.forecast(df=series, h=6, level=[80]))


if __name__ == "__main__":
    main(sys.argv[1])
