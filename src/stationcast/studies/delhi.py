"""ARIMA, SARIMA, an LSTM and a CNN-LSTM on daily temperature: three years to learn from, and one to test."""

from dataclasses import replace

import numpy as np
import polars as pl

from stationcast.analysis.stationarity import adf
from stationcast.core import calendar
from stationcast.core.errors import InputError, require
from stationcast.core.panel import Panel
from stationcast.report.charts import analysis as analysis_charts
from stationcast.run.catalogue import Spec, model
from stationcast.run.folds import Fold
from stationcast.run.issuing import Issuer
from stationcast.run.task import Task
from stationcast.run.tuning import candidates
from stationcast.studies import charts
from stationcast.studies.design import TEST, Exhibit, Experiment, Paper, Setup, Trial, between
from stationcast.studies.smoothed import SmoothedSarima, months_of

_TRAINING_YEARS = 3
_FEWEST_TRAINING_DAYS, _FEWEST_TEST_DAYS, _FULL_TEST_DAYS = 700, 60, 330
_PUBLISHED_ARIMA = {"paper_aic": 4161.59, "paper_bic": 4176.59, "paper_residual_p": 0.8975}
_DAY_AHEAD, _YEAR_OF_DAYS = "one day ahead", "a year of days from one origin"


def _models() -> dict[str, str | Spec]:
    require("stats", "The delhi study")
    return {
        "ARIMA": model("arima", order=(1, 1, 1), harmonics=False),
        "SARIMA": model(SmoothedSarima(order=(0, 0, 1), seasonal_order=(0, 1, 1))),
        "LSTM": "delhi-lstm",
        "CNN-LSTM": "delhi-cnn-lstm",
    }


def _new_year(year: int) -> int:
    return calendar.period(f"{year:04}", "daily")


def _select(series: Panel) -> Panel:
    """Four years from a New Year's Day to a New Year's Day: the latest whose last year is nearly complete."""
    seen = series.periods[~np.isnan(series.values[0])]
    usable = []
    for year in np.unique(calendar.calendar_years(seen, "daily")).tolist():
        edges = _new_year(year - _TRAINING_YEARS) - 1, _new_year(year), _new_year(year + 1)
        training, test = np.diff(np.searchsorted(seen, edges, "right"))
        if training >= _FEWEST_TRAINING_DAYS and test >= _FEWEST_TEST_DAYS:
            usable.append((min(test, _FULL_TEST_DAYS), year))
    if not usable:
        raise InputError(
            f"it has no calendar year with {_FEWEST_TEST_DAYS} days observed, and {_FEWEST_TRAINING_DAYS} "
            f"in the {_TRAINING_YEARS} years before it"
        )
    year = max(usable)[1]
    return between(series, _new_year(year - _TRAINING_YEARS), _new_year(year + 1))


def _split(series: Panel) -> Fold:
    """As in the paper, the days to learn from include the test year's first."""
    year = int(calendar.calendar_years(series.start, series.freq)) + _TRAINING_YEARS
    training = series.periods < calendar.period(f"{year:04}", series.freq) + (series.freq == "daily")
    return Fold(TEST, ~training, training)


def _experiments(setup: Setup) -> list[Experiment]:
    described, common = [], []
    for days in setup.series:
        months, everyone = months_of(days), setup.models + setup.added
        daily, monthly = Trial(_DAY_AHEAD, (), days, _split(days)), Trial("", (), months, _split(months))
        path = replace(daily, task=_YEAR_OF_DAYS, rolling=False)
        own = {
            "ARIMA": path,
            "SARIMA": replace(monthly, task="a year of months from one origin", rolling=False),
            "LSTM": daily,
            "CNN-LSTM": replace(monthly, task="six months ahead from twelve", leads=6),
        }
        described += [replace(own[spec.name], models=(spec,)) for spec in setup.models]
        common += [replace(trial, models=everyone) for trial in (daily, path)]
    return [
        Experiment(
            "scores",
            "All models on the same tasks",
            "Each model learns from three years of days, once. SARIMA forecasts months, and its days lie on "
            "straight lines between them. The CNN-LSTM maps 12 days to 6. The networks reach later days by "
            "feeding their own forecasts back.",
            common,
            (charts.errors, charts.together, charts.apart, charts.losses),
        ),
        Experiment(
            "as_described",
            "Each model as the paper describes it",
            "The paper gives each model a different task, so these scores cannot rank them. "
            "Compare each with the baselines beside it.",
            described,
            (charts.together, charts.losses),
        ),
    ]


def _describe(setup: Setup) -> list[Exhibit]:
    from stationcast.analysis import tables  # SciPy's statistics take a second to import

    usual = {name: replace(model(which), name=name) for name, which in _models().items() if "ARIMA" in name}
    arima, sarima = ((*setup.named(name), spec)[0] for name, spec in usual.items())
    searches = [
        replace(model(spec, criterion=criterion, **orders), name=f"{spec.name} by {criterion.upper()}")
        for spec, orders in (
            (arima, {"order": None}),
            (sarima, {"order": None, "seasonal_order": None, "harmonics": False}),
        )
        for criterion in ("aic", "bic")
    ]

    nearby = candidates(arima, {"order": [(p, 1, q) for p in range(3) for q in range(3)]})

    def fits(*specs: Spec) -> pl.DataFrame:
        found = (
            Issuer.fit(days, spec, Task((spec,), 1), _split(days).cut(days)).details().drop("station")
            for days in setup.series
            for spec in specs
        )
        return pl.concat(found, how="diagonal_relaxed")

    training = [between(days, days.start, _split(days).cut(days)) for days in setup.series]
    decomposed = [tables.stl_table(months_of(days)) for days in training]
    unit_roots = [
        {"variable": days.variables[0], "of": name, **adf(values)._asdict()}
        for days in training
        for name, values in (("values", days.values[0]), ("daily changes", np.diff(days.values[0])))
    ]
    criteria = {"variable": "", "model": "", "order": "", "aic": ".2f", "bic": ".2f"}
    residuals = {"ljung_box_lag1_p": ".4f", "ljung_box_p": ".4f"}
    return [
        Exhibit(
            "adf",
            "The augmented Dickey-Fuller test of the training days. With a small p, they look stationary.",
            pl.DataFrame(unit_roots),
            {"variable": "", "of": "", "statistic": ".2f", "p": ".3f", "lags": ""},
        ),
        Exhibit("stl", "", pl.concat(decomposed).drop("station")),
        *(
            Exhibit(
                f"stl_{table['variable'][0]}",
                "STL of the training months. SARIMA learns from the trend plus the season.",
                analysis_charts.stl(table, "monthly"),
            )
            for table in decomposed
            if len(table)
        ),
        Exhibit(
            "arima",
            "ARIMA on the training days, with Ljung-Box tests of its residuals at lag 1 and at lags 1 to 10. "
            "A large p, such as the paper's 0.90, says that the residuals look independent.",
            fits(arima).with_columns(**_PUBLISHED_ARIMA),
            criteria | residuals | {"paper_aic": ".2f", "paper_bic": ".2f"},
        ),
        Exhibit(
            "sarima", "SARIMA on the training months' trend plus season.", fits(sarima), criteria | residuals
        ),
        Exhibit(
            "orders",
            "A stepwise search's orders. The paper has ARIMA(1,1,1) and ARIMA(0,0,1)(0,1,1)[12].",
            fits(*searches),
            criteria,
        ),
        Exhibit(
            "nearby_orders",
            "Every order up to ARIMA(2,1,2). The paper finds the least AIC and BIC at (1,1,1).",
            fits(*(replace(candidate.spec, name="ARIMA") for candidate in nearby)),
            criteria,
        ),
    ]


PAPER = Paper(
    name="delhi",
    source="a Kafka, Spark and HDFS framework for IoT temperature forecasts "
    "(doi:10.1007/s00521-023-09398-9), on Delhi's record of 2013-2016",
    freq="daily",
    variables=("tmean",),
    models=_models,
    measures=("rmse", "mae", "mape", "r2"),
    select=_select,
    experiments=_experiments,
    describe=_describe,
)
