"""Learns the priors of `auto` from records before 2003, and writes them into the package.

    python -m benchmarks.priors monthly|daily [--before 2003] [--output FILE]

Each step draws some stations and a year, fits `auto` there, forecasts from the following origins, and moves
the priors down the gradient of the CRPS. Lone stations, short records and drifts are drawn too. A penalty
holds the priors near their starting values; its strength was chosen with `--before 1993`, on 1993-2002.
"""

import argparse
import json
from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.signal import lfilter

import stationcast
from benchmarks.harness import SHARED
from stationcast.api.reading import example
from stationcast.core import calendar, climatology
from stationcast.core.calendar import PER_YEAR
from stationcast.core.forecast import MEMBERS, QUANTILES, quantiles
from stationcast.core.panel import History
from stationcast.models.auto import method, samples
from stationcast.models.auto.arrays import Sample
from stationcast.models.auto.memory import SIZE

PANELS, FORMATS = SHARED / "data/panels", SHARED / "formats"
LONE = [
    next((SHARED / "data/daily").glob("produkt_klima_tag*")),
    FORMATS / "cf-netcdf/ahccd_1950-2013.nc",
    FORMATS / "ghcnd-dly/RSM00030710.dly",
    example(),
]
LONE_MONTHLY = [FORMATS / name for name in ("dwd-monthly", "ncei-gsom", "metoffice-historic")]
LEVELS = np.array(list(QUANTILES.values()))


@dataclass(frozen=True)
class Setup:
    sources: list[tuple[list, float]]  # files whose stations are pooled if there is one file, and their share
    series: int
    length: int
    origins: int
    leads: dict[int, float]
    steps: int
    penalty: float
    short: float  # the share of records that are cut short
    drifting: float  # the share of series that get a made-up drift


SETUPS = {
    "monthly": Setup(
        [
            *(
                ([PANELS / f"{name}.parquet"], share)
                for name, share in {
                    "brazil": 0.25,
                    "uk": 0.16,
                    "china": 0.05,
                    "india": 0.1,
                    "large": 0.28,
                }.items()
            ),
            (LONE + LONE_MONTHLY, 0.16),
        ],
        series=24,
        length=600,
        origins=24,
        leads={1: 0.55, 2: 0.15, 3: 0.12, 6: 0.1, 12: 0.08},
        steps=2500,
        penalty=1e-4,
        short=0.13,
        drifting=0.05,
    ),
    "daily": Setup(
        [([SHARED / "data/daily/netherlands.parquet"], 0.45), (LONE, 0.55)],
        series=12,
        length=4392,
        origins=360,
        leads={1: 0.3, 2: 0.15, 4: 0.15, 7: 0.2, 30: 0.2},
        steps=700,
        penalty=5e-5,
        short=0.4,
        drifting=0.3,
    ),
}


def starting_values(freq):
    """Each prior's value before learning, for the three kinds, and the size of a step in it."""
    coefficients = np.zeros((SIZE, 4))
    coefficients[range(4), range(4)] = (0.08, 0.1, 0.1, 0.1) if freq == "monthly" else (0.45, 0.15, 0.1, 0.1)
    coefficients[4, 3] = 0 if freq == "monthly" else 0.3
    firm = 0 if freq == "monthly" else -2
    start = {
        "spread_decay": ([-4], 1),
        "spread_floor": ([-5, -6, -7, -8, -8, -8], 1),
        "spread_gain": ([-2, -3, -2, 0], 1),
        "centre_decay": ([-4], 1),
        "cycle_floor": ([0, -3, -5, -6, -6, -6], 1),
        "cycle_gain": ([-1, -5, -2, 0], 1),
        "outlier": ([-2], 1),
        "weighting": ([0.7], 0.3),
        "trend": ([0], 0.05),
        "trend_shared": ([0.3], 0.3),
        "trend_precision": ([4 - firm / 2, 6.5], 1),
        "seasonal_scale": ([0.8], 0.3),
        "limit": ([1], 1),
        "closeness": ([2], 2),
        "alone": ([-2], 1),
        "regression_decay": ([-4], 1),
        "coefficients": (coefficients, 0.04 if freq == "monthly" else 0.15),
        "mixing": (np.eye(SIZE), 0.1),
        "pooled_precision": (np.repeat([4.5, 5.5, 6], [5, 3, 8]) + 2 * firm, 1),
        "own_precision": (np.repeat([5, 6, 6.5], [5, 3, 8]) + 2 * firm, 1),
        "short_precision": (np.r_[0, 0, 2, 4, 6, 0, 0, 3, np.zeros(8)], 2),
        "peers_needed": ([1], 1),
        "lonely": ([0.5], 1),
        "shape": (np.zeros(5), 0.02),
        "shape_years": (
            np.array([[7, 4, 3, 4, 6], [7, 3, 3, 4, 6], [7, 4, 4, 6, 7], [7, 6, 6, 7, 7]]) + 1.5 * firm,
            1,
        ),
        "distrust": (np.full(SIZE, -1.5), 1.5),
        "widening": (np.r_[np.zeros(13), 0.02], 0.1),
    }
    values = {name: np.array([value] * 3, dtype=float) for name, (value, _) in start.items()}
    values["trend"][samples.TEMPERATURE] = 0.1 if freq == "monthly" else 0.05
    values["coefficients"][samples.RAIN] *= 0.2
    values["seasonal_scale"][samples.RAIN] = 1
    for name, more in {
        "trend_precision": 2,
        "centre_decay": -1,
        "pooled_precision": 1,
        "own_precision": 1.5,
    }.items():
        values[name][samples.RAIN] += more
    return values, {name: step for name, (_, step) in start.items()}


def priors_from(moves, freq):
    """`moves` has a row that the kinds share, then a smaller one for each."""
    values, steps = starting_values(freq)
    return {name: values[name] + steps[name] * (move[:1] + 0.6 * move[1:]) for name, move in moves.items()}


def draw(rng, sources, setup, freq):
    """Some groups of series that end on a 31 December, and then run on for the origins and leads."""
    after = setup.origins + max(setup.leads)
    records = sources[rng.choice(len(sources), p=[share for _, share in setup.sources])]
    groups, alone = [], len(records) > 1 or rng.random() < 0.3
    while sum(map(len, groups)) < setup.series:
        record = records[rng.integers(len(records))]
        first, last = calendar.calendar_years([record.start, record.end], freq)
        year = rng.integers(max(first + (12 if freq == "monthly" else 4), min(1900, last - 1)), last)
        origin = calendar.period(str(year), freq) - 1
        stations = np.array(record.stations)
        alive = np.isfinite(record.at(origin + np.arange(setup.origins))).mean(axis=1) > 0.25
        alive &= rng.random(len(record)) < 0.8
        if not alive.any():
            continue
        nearby = np.char.startswith(stations, rng.choice(stations[alive])[:2]) | (len(record) < 100)
        chosen = rng.permutation(np.unique(stations[alive & nearby]))[
            : 1 if alone else rng.choice([4, 12, 12])
        ]
        rows = np.flatnonzero(alive & np.isin(stations, chosen))[: setup.series - sum(map(len, groups))]
        past = record.take(rows)
        periods = origin + np.arange(1 - setup.length, after + 1)
        values = past.at(periods)
        if rng.random() < setup.short:
            values[:, : setup.length - round(rng.choice([2, 3, 5, 10]) * PER_YEAR[freq])] = np.nan
        for row in np.flatnonzero(
            (rng.random(len(past)) < setup.drifting) & (samples.kinds(past.variables) != samples.RAIN)
        ):
            values[row] += drift(rng, values[row], freq)
        groups.append(History(past.stations, past.variables, freq, periods[0], values))
    parts = [case(group, setup) for group in groups]
    batch = {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name != "links"}
    batch["links"] = np.zeros((3, setup.series, setup.series))
    ends = np.cumsum([len(group) for group in groups])
    for part, group, end in zip(parts, groups, ends, strict=True):
        batch["links"][:, end - len(group) : end, end - len(group) : end] = part["links"]
    return batch


def drift(rng, values, freq):
    """Slow swings or a jump. The daily records all come from stormy latitudes and well-kept stations."""
    year = round(PER_YEAR[freq])
    size = np.nan_to_num(climatology.mean_of(np.abs(values[year:] - values[:-year]))) * rng.uniform(0.2, 0.9)
    if rng.random() < 0.3:
        return 2 * size * np.cumsum(rng.normal(size=len(values)) * (rng.random(len(values)) < 0.1 / year))
    keep = np.exp(-1 / (year * np.exp(rng.uniform(np.log(0.1), np.log(4)))))
    return size * np.sqrt(1 - keep**2) * lfilter([1], [1, -keep], rng.normal(size=len(values)))


def case(group, setup):
    values = samples.transformed(group, group.periods)
    usable = np.isfinite(values[:, : setup.length]).sum(axis=1) >= climatology.NEEDED[group.freq]
    # Errors count relative to a series' usual change from year to year, as skill does.
    year = round(PER_YEAR[group.freq])
    usual = np.nan_to_num(climatology.mean_of(np.abs(group.values[:, year:] - group.values[:, :-year]))) / 2
    usable &= usual > 0
    values[~usable] = np.sin(np.arange(values.shape[1]) ** 2.0)  # anything that varies keeps gradients finite
    targets = setup.length - 1 + np.arange(setup.origins)[:, None] + list(setup.leads)
    observed = group.values[:, targets]
    alike, partners = samples.relations(group, usable)
    return {
        "values": np.nan_to_num(values),
        "seen": np.isfinite(values).astype(float),
        "kind": samples.kinds(group.variables),
        "links": np.concatenate([alike[None], partners]),
        "days": group.days(group.periods)[:, targets],
        "observed": np.nan_to_num(observed),
        "weight": np.isfinite(observed) * (usable / np.where(usable, usual, 1))[:, None, None],
    }


def loss(moves, batch, setup, freq):
    prior = {name: rows[batch["kind"]] for name, rows in priors_from(moves, freq).items()}
    leads, end = np.array(list(setup.leads)), setup.length + setup.origins - 1

    def sample(first, stop):
        columns = slice(first, stop)
        periods = np.arange(first, stop) - setup.length  # the fit ends on the last period of 1969
        links = batch["links"]
        return Sample(
            batch["values"][:, columns], batch["seen"][:, columns], links[0], links[1:], periods, freq
        )

    fitted, _ = method.fit(prior, sample(0, setup.length), leads)
    later = sample(end - setup.origins - samples.REMEMBERED[freq], end)
    signal = method.signal(prior, fitted, later, -1, leads, setup.origins)
    members = method.members(prior, fitted, later, -1, leads, signal) @ quantiles(np.eye(MEMBERS), LEVELS)
    miss = batch["observed"][..., None] - samples.restored(members, batch["kind"], batch["days"])
    crps = 0.2 * jnp.maximum(LEVELS * miss, (LEVELS - 1) * miss).sum(axis=-1) * batch["weight"]
    size = sum((move**2).sum() for move in moves.values())
    return crps.mean(axis=(0, 1)) @ np.array(list(setup.leads.values())) + setup.penalty * size


def learn(freq, before, seed):
    setup, rng = SETUPS[freq], np.random.default_rng(seed)
    sources = []
    for files, _ in setup.sources:
        panels = [stationcast.read(file, freq=freq).panel for file in files]
        ends = [min(calendar.period(str(before), freq) - 1, panel.end) for panel in panels]
        sources.append(
            [replace(p, values=p.values[:, : end - p.start + 1]) for p, end in zip(panels, ends, strict=True)]
        )
    moves = {name: jnp.zeros((4, *rows.shape[1:])) for name, rows in starting_values(freq)[0].items()}
    rate = optax.cosine_decay_schedule(0.03, setup.steps, 0.03)
    optimiser = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(0.1), optax.adam(rate, b2=0.99))
    state = optimiser.init(moves)

    @jax.jit
    def step(moves, state, batch):
        value, gradient = jax.value_and_grad(partial(loss, setup=setup, freq=freq))(moves, batch)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(moves, updates), state, value

    losses = []
    for done in range(1, setup.steps + 1):
        moves, state, value = step(moves, state, draw(rng, sources, setup, freq))
        losses.append(float(value))
        if done % 200 == 0:
            print(f"step {done}: loss {np.mean(losses[-200:]):.4f}", flush=True)
    return priors_from(moves, freq)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("freq", choices=SETUPS)
    parser.add_argument("--before", type=int, default=2003, help="the first year that is not used")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", default=samples.PRIORS_FILE)
    args = parser.parse_args()
    learnt = learn(args.freq, args.before, args.seed)
    stored = json.loads(samples.PRIORS_FILE.read_text())
    stored[args.freq] = {
        name: np.asarray(rows, dtype=float).round(4).tolist() for name, rows in learnt.items()
    }
    with open(args.output, "w") as file:  # noqa: PTH123
        json.dump(stored, file, separators=(",", ":"))


if __name__ == "__main__":
    main()
