"""What each wrapper adds to its base model, at lead 1 in the last ten years of the four panels.

    python -m benchmarks.wrappers --wrappers wavelet,residual [--base auto] [--stations 1] [--every 2]

Skill is CRPS skill in percent over the running climatology of the whole record, averaged over series. The
interval of the gain is 95%, from resampling years. For `transfer`, every third station is cut to five years
before the first origin, and only those stations are scored. The base model is run on them alone, and among
the long records; the gain is over the second.
"""

import argparse
import time

import numpy as np
import polars as pl

import stationcast
from benchmarks.accuracy import panels

CASE = ["station", "variable", "time"]


def hindcasts(
    model: str, changes: dict, args: argparse.Namespace, short: str = ""
) -> tuple[pl.DataFrame, float]:
    """The scored cases of all four panels, and the seconds that they took."""
    tables, began = [], time.perf_counter()
    for _, record in panels(args.earlier):
        year = record["time"].max().year - 9
        stations = record["station"].unique().sort()[: args.stations].to_list()
        record = record.filter(pl.col("station").is_in(stations))
        if short:
            stations = stations[::3]
            record = record.filter(
                ~pl.col("station").is_in(stations) | (pl.col("time").dt.year() >= year - 5)
            )
        if short == "alone":
            record = record.filter(pl.col("station").is_in(stations))
        found = stationcast.backtest(
            record, models=model, settings=changes, start=str(year), horizon=1, every=args.every
        )
        value = pl.col("observed")
        inside = value.is_between("q10", "q90"), value.is_between("q10", "q90", "none")
        tables.append(
            found.table.filter(pl.col("station").is_in(stations), pl.col("crps").is_not_null()).select(
                *CASE, "crps", year=pl.col("time").dt.year() - year, inside=pl.mean_horizontal(inside)
            )
        )
    return pl.concat(tables), time.perf_counter() - began


def skills(cases: pl.DataFrame, reference: pl.DataFrame) -> np.ndarray:
    """The skill, followed by that of 2,000 resamplings of the years."""
    cases = cases.join(reference.select(*CASE, reference="crps"), on=CASE)
    series = cases.select(pl.struct("station", "variable").rank("dense")).to_series().to_numpy() - 1
    sums = np.zeros((series.max() + 1, 10, 2))
    np.add.at(sums, (series, cases["year"].to_numpy()), cases.select("crps", "reference").to_numpy())
    draws = np.vstack([np.ones(10), np.random.default_rng(0).multinomial(10, np.full(10, 0.1), 2000)])
    totals = draws @ sums
    with np.errstate(invalid="ignore"):
        return 100 * np.nanmean(1 - totals[..., 0] / totals[..., 1], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--wrappers", default="wavelet,emd,ceemd,tvf-emd,residual,transfer")
    parser.add_argument("--base", default="auto")
    parser.add_argument("--stations", type=int, help="The first stations of each panel. [default: all]")
    parser.add_argument("--every", type=int, default=1, help="Months between origins.")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="A setting of the wrappers.")
    parser.add_argument("--earlier", action="store_true", help="The ten years before, for choosing settings.")
    args = parser.parse_args()
    reference, _ = hindcasts("climatology", {}, args)

    def show(name: str, changes: dict, short: str, base: np.ndarray | None = None) -> np.ndarray:
        cases, seconds = hindcasts(name, changes, args, short)
        skill = skills(cases, reference)
        title = f"{name}, short records {short}" if short else name
        line = f"{title:44}{cases.n_unique(CASE[:2]):3} series  skill {skill[0]:6.2f}"
        line += f"  80% band {100 * cases['inside'].mean():3.0f}%  {seconds:6.1f} s"
        if base is not None:
            line += "  gain {:+.2f} ({:+.2f} to {:+.2f})".format(
                skill[0] - base[0], *np.percentile((skill - base)[1:], [2.5, 97.5])
            )
        print(line, flush=True)
        return skill

    wrappers = args.wrappers.split(",")
    if others := [wrapper for wrapper in wrappers if wrapper != "transfer"]:
        base = show(args.base, {}, "")
        for wrapper in others:
            show(f"{wrapper}+{args.base}", dict(pair.split("=") for pair in args.set or ()), "", base)
    if "transfer" in wrappers:
        show(args.base, {}, "alone")
        base = show(args.base, {}, "among long ones")
        show(
            f"transfer+{args.base}", dict(pair.split("=") for pair in args.set or ()), "among long ones", base
        )


if __name__ == "__main__":
    main()
