"""Daily forecasts at leads of 1, 7 and 30 days, against Chronos-2 and statsforecast.

    python -m benchmarks.daily --models auto,arima --cache FOLDER

Origins are 8 days apart: over the last four years of the Dutch panel, and the last two of Delhi's training
file. Models get the whole panel. Each origin is scored at one station, taken in turn, because Dutch stations
share their weather and Chronos-2 is slow. CRPS is the mean pinball loss over the deciles. Skill is against
`climatology`, for each variable and then averaged. Intervals are 95%, from blocks of eight origins.
"""

import argparse
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import stationcast
from benchmarks.harness import SHARED
from stationcast.core import calendar
from stationcast.core.forecast import DECILES, NORMAL, Forecast, quantiles
from stationcast.core.panel import Panel, key_table
from stationcast.models.common.filling import filled, observed_span
from stationcast.run import fitting

RECORDS = {"netherlands": ("daily/netherlands.parquet", 4), "delhi": ("papers/DailyDelhiClimateTrain.csv", 2)}
LEADS = np.array([1, 7, 30])
HORIZON = int(LEADS[-1])
EVERY = 8
CASE = ["station", "variable", "origin", "lead"]


@dataclass(frozen=True)
class Statsforecast:
    """AutoARIMA or AutoETS on what three yearly harmonics leave of the last ten years, run forward."""

    method: str

    def fit(self, past):
        from statsforecast import models

        fits = []
        for values, periods in self._series(past):
            cycle = np.linalg.lstsq(self._design(periods), values)[0]
            fits.append((cycle, getattr(models, self.method)().fit(values - self._design(periods) @ cycle)))
        return {"fits": fits}

    def forecast(self, params, past, horizon):
        members = []
        for (cycle, model), (values, periods) in zip(params["fits"], self._series(past), strict=True):
            steps = past.origin - periods[-1] + horizon
            found = model.forward(values - self._design(periods) @ cycle, steps, level=[80])
            spread = np.asarray(found["hi-80"] - found["mean"])[-horizon:] / 1.28155
            centre = found["mean"][-horizon:] + self._design(past.targets(horizon)) @ cycle
            members.append(centre[:, None] + spread[:, None] * NORMAL)
        return Forecast(np.array(members))

    def _series(self, past):
        for row in past.values:
            span = observed_span(row)
            yield filled(row[span])[-3653:], past.periods[span][-3653:]

    def _design(self, periods):
        return np.column_stack([np.ones(len(periods)), calendar.harmonics(periods, "daily", 3)])


PEERS = {
    "climatology": "climatology",
    "AutoARIMA": Statsforecast("AutoARIMA"),
    "AutoETS": Statsforecast("AutoETS"),
    "chronos-2": "chronos-2",
}


def peer_hindcasts(model, panel: Panel, origins: range) -> pl.DataFrame:
    """A peer's deciles for each origin's station. It is fitted once, at that station's first origin."""
    spec, stations, tables = stationcast.model(model), sorted(set(panel.stations)), []
    for turn, station in enumerate(stations):
        own = panel.take([row for row, name in enumerate(panel.stations) if name == station])
        fitted = fitting.fit(spec, own.history(origins[turn]), HORIZON)
        for origin in origins[turn :: len(stations)]:
            members = fitting.predict(spec, fitted, own.history(origin), HORIZON).members
            for lead in LEADS.tolist():
                deciles = quantiles(members[:, lead - 1], list(DECILES.values()))
                tables.append(
                    key_table(own).with_columns(
                        origin=calendar.dates(origin, "daily").item(),
                        lead=pl.lit(lead, pl.Int64),
                        observed=own.at(np.array(origin + lead)),
                        **dict(zip(DECILES, deciles.T, strict=True)),
                    )
                )
    return pl.concat(tables)


def own_hindcasts(model: str, observations, origins: range) -> pl.DataFrame:
    start, end = (calendar.label(origin + 1, "daily") for origin in (origins[0], origins[-1]))
    found = stationcast.backtest(
        observations, models=model, freq="daily", start=start, end=end, every=EVERY, horizon=HORIZON
    )
    return found.table.select(*CASE, "observed", *DECILES).cast(
        {"station": pl.String, "variable": pl.String, "lead": pl.Int64}
    )


def scores(hindcasts: dict[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Skill by lead with its margin over Chronos-2, and skill by variable, on the cases that all forecast."""
    misses = {level: pl.col("observed") - pl.col(name) for name, level in DECILES.items()}
    crps = pl.mean_horizontal(pl.max_horizontal(p * miss, (p - 1) * miss) for p, miss in misses.items())
    inside = pl.col("observed").is_between("q10", "q90"), pl.col("observed").is_between("q10", "q90", "none")
    cases = pl.concat(
        table.fill_nan(None)
        .drop_nulls()
        .select(*CASE, model=pl.lit(name), crps=crps, inside=pl.mean_horizontal(inside))
        for name, table in hindcasts.items()
    ).filter(pl.len().over(CASE) == len(hindcasts))
    names, variables = list(hindcasts), cases["variable"].unique().sort().to_list()
    overall, by_variable = [], []
    for lead in LEADS.tolist():
        part = cases.filter(lead=lead)
        block = (part["origin"].rank("dense").to_numpy() - 1) // 8
        sums = np.zeros((len(names), len(variables), block.max() + 1))
        cells = (
            [names.index(name) for name in part["model"]],
            np.searchsorted(variables, part["variable"]),
            block,
        )
        np.add.at(sums, cells, part["crps"].to_numpy())
        blocks = sums.shape[-1]
        draws = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), 2000)
        totals = sums @ np.vstack([np.ones(blocks), draws]).T
        skill = 100 * (1 - totals / totals[names.index("climatology")])
        margins = (skill - skill[names.index("chronos-2")]).mean(axis=1)
        for name, own, margin in zip(names, skill, margins, strict=True):
            low, high = np.percentile(margin[1:], [2.5, 97.5])
            mine = part.filter(model=name)
            figures = {"skill": own[:, 0].mean(), "over chronos-2": margin[0], "low": low, "high": high}
            overall.append(
                {
                    "lead": lead,
                    "model": name,
                    **figures,
                    "cover80": 100 * mine["inside"].mean(),
                    "cases": len(mine),
                }
            )
            by_variable.append({"lead": lead, "model": name, **dict(zip(variables, own[:, 0], strict=True))})
    return pl.DataFrame(overall), pl.DataFrame(by_variable).filter(pl.col("model") != "climatology")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", default="auto", help="Catalogue names, with commas between.")
    parser.add_argument("--records", default=",".join(RECORDS))
    parser.add_argument("--cache", type=Path, required=True, help="A folder for the peers' hindcasts.")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    for record in args.records.split(","):
        file, years = RECORDS[record]
        observations = stationcast.read(SHARED / "data" / file, freq="daily")
        panel = observations.panel
        origins = range(panel.end - 365 * years, panel.end - HORIZON + 1, EVERY)
        hindcasts = {}
        for name, model in PEERS.items():
            cached = args.cache / f"{record}-{name}.parquet"
            if not cached.exists():
                began = time.perf_counter()
                with warnings.catch_warnings(action="ignore"):
                    peer_hindcasts(model, panel, origins).write_parquet(cached)
                print(f"{record}, {name}: {time.perf_counter() - began:.0f} s for one station an origin")
            hindcasts[name] = pl.read_parquet(cached)
        for name in filter(None, args.models.split(",")):
            began = time.perf_counter()
            hindcasts[name] = own_hindcasts(name, observations, origins)
            print(f"{record}, {name}: {time.perf_counter() - began:.0f} s for all stations")
        with pl.Config(
            tbl_rows=-1, tbl_cols=-1, float_precision=1, tbl_formatting="MARKDOWN", tbl_width_chars=120
        ):
            print(f"\n{record}: {len(origins)} origins", *scores(hindcasts), sep="\n")


if __name__ == "__main__":
    main()
