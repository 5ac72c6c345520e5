from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from stationcast.core import calendar
from stationcast.core.forecast import quantiles
from stationcast.core.predictors import Predictors
from stationcast.models.nets.presets import PRESETS
from tests.models.nets.records import KEYS, chaos, error, hindcasts, noise, panel_of

ANN = replace(PRESETS["ann"], seeds=1)


def indices(values):
    """Each value is known at the end of its month."""
    known = calendar.dates(np.arange(values.shape[1]) + 1, "monthly") - 1
    frames = [
        pl.DataFrame({"name": f"i{row}", "known": known, "value": one}) for row, one in enumerate(values)
    ]
    return Predictors(series=pl.concat(frames))


def skill(panel, predictors=None, model=ANN, rows=slice(None)):
    members, observed = hindcasts(model, model.fit(panel.history(299, predictors)), panel, 300, predictors)
    return 1 - error(members[rows], observed[rows])


def test_an_index_that_leads_is_used_among_useless_ones():
    values = np.random.default_rng(5).normal(size=(4, 400))
    panel = panel_of(noise(4, 400).values + 2 * np.roll(values[2], 1))
    assert skill(panel) < 0.05
    assert skill(panel, indices(values)) > 0.7


def test_useless_predictors_do_no_harm():
    rng, panel = np.random.default_rng(5), noise(4, 400)
    useless = [
        *rng.normal(size=(3, 400)),
        *rng.normal(size=(3, 400)).cumsum(axis=1),
        np.arange(400),
        np.ones(400),
    ]
    assert skill(panel, indices(np.array(useless))) > skill(panel) - 0.01


def test_only_the_past_of_a_predictor_is_used():
    panel = noise(4, 400)
    assert skill(panel, indices(panel.values + 0.1 * noise(4, 400, seed=1).values)) < 0.02


def test_a_biased_dynamical_forecast_is_used_and_may_stop():
    panel = noise(4, 400)
    dates = calendar.dates(np.arange(400), "monthly")
    forecasts = 50 + 3 * panel.values + noise(4, 400, seed=1).values
    frames = [
        pl.DataFrame(
            {
                "name": "m",
                "station": s,
                "variable": v,
                "issued": dates[:-1],
                "time": dates[1:],
                "value": x[1:],
            }
        )
        for s, v, x in zip(*KEYS, forecasts, strict=True)
    ]
    guidance = Predictors(guidance=pl.concat(frames))
    assert skill(panel, guidance) > 0.8
    params = ANN.fit(panel.history(299, guidance))
    assert np.isfinite(ANN.forecast(params, panel.history(320), 3).members).all()


def test_another_variable_is_a_channel_unless_switched_off():
    values = noise(4, 400).values
    values[1::2] += 2 * np.roll(values[::2], 1, axis=1)
    tmean = slice(1, None, 2)
    assert skill(panel_of(values), rows=tmean) > 0.5
    assert skill(panel_of(values), model=replace(ANN, cross_variables=False), rows=tmean) < 0.05


def test_gaps_are_masked():
    values = chaos(4, 400).values
    values[:, :300][np.random.default_rng(0).random((4, 300)) < 0.1] = np.nan
    values[0, :150] = np.nan
    assert skill(panel_of(values)) > 0.4


def test_skewed_errors_give_skewed_members():
    panel = panel_of(np.random.default_rng(0).exponential(50, (4, 400)))
    members, _ = hindcasts(ANN, ANN.fit(panel.history(299)), panel, 300)
    found = quantiles(np.sort(members), [0.1, 0.5, 0.9]).mean(axis=(0, 1))
    assert found == pytest.approx(-50 * np.log([0.9, 0.5, 0.1]), abs=9)


def test_a_refit_keeps_the_networks_until_they_are_due():
    panel = chaos(4, 330)
    model = replace(ANN, epochs=3)
    first = model.fit(panel.history(199))
    soon, due = model.refit(first, panel.history(318)), model.refit(first, panel.history(319))
    assert np.array_equal(soon["weights"], first["weights"])
    assert not np.array_equal(soon["linear/own"], first["linear/own"])
    assert np.array_equal(due["weights"], model.fit(panel.history(319))["weights"])


def test_fine_tuning_carries_what_was_learnt_to_a_short_record():
    saved, new = ANN.fit(chaos(4, 320).history(319)), chaos(2, 140, seed=1)
    new = replace(new, stations=("new", "new"))
    short = new.history(47)
    tuned, fresh = (error(*hindcasts(ANN, fit, new, 48)) for fit in (ANN.adapt(saved, short), ANN.fit(short)))
    assert tuned < 0.8 * fresh
