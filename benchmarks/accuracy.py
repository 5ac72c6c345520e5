"""CRPS skill on the four panels, by the independent scorer in ../shared/bench.

    python -m benchmarks.accuracy auto ensemble [--indices] [--alone] [--years 5 | --seasons]
        [--earlier | --other]

--earlier scores the ten years before the benchmark's, and --other uses other stations of large.parquet. Those
two are for choosing settings. --years keeps only so much record before each fit, for model and reference
alike.
"""

import argparse
import datetime as dt
import runpy
import time

import numpy as np
import polars as pl

import stationcast
from benchmarks.harness import SHARED
from stationcast.core.forecast import DECILES

SCORER = runpy.run_path(str(SHARED / "bench/score.py"))
PANELS = ("china", "uk", "brazil", "india")
LEADS = (1, 2, 3)


def panels(earlier=False, other=False):
    if other:
        large = pl.read_parquet(SHARED / "data/panels/large.parquet")
        scored = pl.read_parquet(SHARED / "data/panels/china.parquet")["station"].unique().to_list()
        for country, variables, last in [
            ("CH", ["tmean", "precip"], 2012),
            ("UK", ["tmin", "precip"], 2019),
            ("JA", ["tmax", "precip"], 2016),
        ]:
            part = large.filter(
                pl.col("station").str.starts_with(country) & ~pl.col("station").is_in(scored),
                pl.col("variable").is_in(variables) & (pl.col("time").dt.year() <= last),
            )
            part = part.filter((pl.col("time").dt.year() > last - 10).sum().over("station", "variable") > 80)
            names = part["station"].unique().sort()
            yield (
                country,
                part.filter(pl.col("station").is_in(names.gather_every(len(names) // 12).to_list())),
            )
        return
    for name in PANELS:
        panel = pl.read_parquet(SHARED / f"data/panels/{name}.parquet")
        yield name, panel.filter(pl.col("time").dt.year() <= pl.col("time").dt.year().max() - 10 * earlier)


def hindcasts(panel, model, alone=False, **options):
    start = f"{panel['time'].max().year - 9}-01"
    parts = panel.partition_by("station") if alone else [panel]
    runs = (stationcast.backtest(part, models=model, start=start, horizon=3, **options) for part in parts)
    return pl.concat(run.table for run in runs)


def short_record_skill(panel, model, years, **options):
    """Each of the last ten years forecast from the `years` before it, against that record's climatology."""
    last, rows = panel["time"].max().year, []
    for year in range(last - 9, last + 1):
        part = panel.filter(pl.col("time").is_between(dt.date(year - years, 1, 1), dt.date(year, 12, 31)))
        rows.append(stationcast.backtest(part, models=model, start=f"{year}-01", horizon=1, **options).table)
    inside = pl.col("observed").is_between("q10", "q90").cast(float) + pl.col("observed").is_between(
        "q10", "q90", "none"
    )
    cases = pl.concat(rows).drop_nulls(["crps", "climatology_crps"])
    return cases.group_by("station", "variable").agg(
        crps_skill=100 * (1 - pl.col("crps").sum() / pl.col("climatology_crps").sum()),
        cover80=50 * inside.mean(),
    )


def season_skill(panel, model, **options):
    """The scorer knows only months, so three-month seasons are scored by the product itself."""
    scores = stationcast.backtest(panel, models=model, product="seasons", horizon=1, **options).scores
    return scores.filter(pl.col("station") != "all", season="all")


def yearly_losses(panel, table):
    """Lead-1 losses of the model and of the reference, each [series, year]."""
    cases = SCORER["cases"](panel, 1).join(
        table.filter(lead=1).select("station", "variable", "time", *DECILES),
        on=["station", "variable", "time"],
    )
    year = pl.col("time").dt.year()
    sums = cases.group_by("station", "variable", year=year - year.min()).agg(
        own=SCORER["pinball"]().sum(), ref=pl.sum("ref_crps")
    )
    return [
        sums.pivot("year", index=["station", "variable"], values=name, sort_columns=True)
        .sort("station", "variable")
        .drop("station", "variable")
        .fill_null(0)
        .to_numpy()
        for name in ("own", "ref")
    ]


def show(label, results, seconds):
    """`results` has a name, a panel and its hindcasts. The interval resamples each panel's years."""
    skills = pl.concat(
        SCORER["skill_by_series"](panel, table, lead).with_columns(panel=pl.lit(name), lead=lead)
        for name, panel, table in results
        for lead in LEADS
    )
    rng, draws = np.random.default_rng(0), []
    for _, panel, table in results:
        own, reference = yearly_losses(panel, table)
        weights = rng.multinomial(own.shape[1], np.full(own.shape[1], 1 / own.shape[1]), 2000).T
        draws.append(100 * (1 - own @ weights / (reference @ weights + 1e-12)))
    low, high = np.quantile(np.concatenate(draws).mean(axis=0), [0.05, 0.95])
    first = skills.filter(lead=1)
    skill, cover = first.select("crps_skill", "cover80").mean().row(0)
    print(f"{label}: {skill:.2f} ({low:.1f} to {high:.1f}), covers {cover:.1f}%, {seconds:.0f} s")

    def means(rows, key):
        found = rows.group_by(key, maintain_order=True).agg(pl.mean("crps_skill")).rows()
        return "  ".join(f"{name} {value:.2f}" for name, value in found)

    for lead in LEADS:
        rows = skills.filter(lead=lead)
        parts = means(rows, "panel"), means(rows.sort("variable"), "variable")
        print(f"  lead {lead}: {rows['crps_skill'].mean():5.2f}", *parts, sep=" | ")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", help="models, or 'peers' for the hindcasts in ../shared/bench")
    for flag in ("--indices", "--alone", "--earlier", "--other", "--seasons"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--years", type=int)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    options = {"settings": dict(pair.split("=") for pair in args.set), "jobs": args.jobs}
    options["predictors"] = SHARED / "data/indices" if args.indices else None
    chosen = list(panels(args.earlier, args.other))
    for model in args.models:
        began = time.perf_counter()
        if model == "peers":
            peers = {name: pl.read_parquet(SHARED / f"bench/peers/{name}.parquet") for name in PANELS}
            for peer in peers["uk"]["model"].unique().sort():
                show(peer, [(name, panel, peers[name].filter(model=peer)) for name, panel in chosen], 0)
        elif args.seasons:
            skills = pl.concat(season_skill(panel, model, **options) for _, panel in chosen)
            figures = pl.mean("crps_skill", "cover80", "cover90")
            print(skills.select(figures), skills.group_by("variable").agg(figures).sort("variable"))
        elif args.years:
            skills = pl.concat(short_record_skill(panel, model, args.years, **options) for _, panel in chosen)
            skill, cover = skills.select("crps_skill", "cover80").mean().row(0)
            print(f"{model}, {args.years} years: {skill:.2f}, covers {cover:.1f}%")
        else:
            results = [
                (name, panel, hindcasts(panel, model, args.alone, **options)) for name, panel in chosen
            ]
            show(model, results, time.perf_counter() - began)


if __name__ == "__main__":
    main()
