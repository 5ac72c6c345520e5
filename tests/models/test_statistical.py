from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import stationcast
from stationcast.core import calendar
from stationcast.core.errors import InputError
from stationcast.core.forecast import OK
from stationcast.core.parallel import limit_jobs
from stationcast.models.common.filling import filled
from stationcast.models.statistical.arima import Arima, Sarima
from stationcast.models.statistical.base import Series
from stationcast.models.statistical.ets import Ets
from stationcast.models.statistical.lead_errors import errors_by_lead
from stationcast.run import catalogue
from stationcast.testing import check_model, sample_panel
from tests.models.made import coverage, hindcasts, history, issue, loss, red_noise, season

pytestmark = pytest.mark.usefixtures("one_process")

MODELS = ["arima", "sarima", "ets"]


@pytest.mark.parametrize("freq", ["monthly", "daily"])
@pytest.mark.parametrize("name", ["sarima", "ets"])
def test_the_kit(name, freq):
    check_model(name, freq)


def test_delhi_has_the_papers_criteria(shared):
    days = pl.read_csv(shared / "data/papers/DailyDelhiClimateTrain.csv").filter(
        pl.col("date") <= "2016-01-01"
    )
    past = history(days["meantemp"], freq="daily", start=calendar.period("2013", "daily"))
    _, (found,) = issue("arima", past, order="1,1,1", harmonics="false")
    assert found["order"] == "ARIMA(1,1,1)"
    assert (round(found["aic"], 2), round(found["bic"], 2)) == (4161.59, 4176.58)
    assert found["ljung_box_p"] > 0.05


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("order", "seasonal", "constant", "trend"),
    [((1, 0, 1), (0, 0, 0), None, "c"), ((0, 1, 1), (0, 0, 0), True, "t"), ((1, 0, 0), (0, 1, 1), None, "n")],
)
def test_fixed_orders_agree_with_statsmodels_across_gaps(order, seasonal, constant, trend):
    from statsmodels.tsa.arima.model import ARIMA as Oracle

    values = 5 + red_noise(0.6, 150) + any(seasonal) * season(150)
    values[[40, 41, 90, 149]] = np.nan
    model = Sarima(order=order, seasonal_order=seasonal, constant=constant, harmonics=False)
    params = model.fit(history(values))
    oracle = Oracle(
        values[:-1], order=order, seasonal_order=(*seasonal, 12 * any(seasonal)), trend=trend
    ).fit()
    record = model.summary(params)[0]
    assert record["aic"] == pytest.approx(oracle.aic, abs=0.1)
    assert model.forecast(params, history(values), 4).members[0].mean(axis=-1) == pytest.approx(
        oracle.forecast(5)[1:], abs=0.2
    )


def test_the_search_finds_planted_terms():
    shocks = np.random.default_rng(1).normal(size=612)
    planted = np.array([red_noise(0.6, 600), shocks[12:] + 0.6 * shocks[:-12]]) + season(600)
    first, second = issue("sarima", history(planted), criterion="bic")[1]
    assert (first["order"], second["order"]) == ("ARIMA(1,0,0)", "ARIMA(0,0,0)(0,0,1)[12]")
    assert first["ar.L1"] == pytest.approx(0.6, abs=3 * first["ar.L1_se"])
    assert issue("arima", history(planted[1]), order=(1, 0, 0))[1][0]["ljung_box_p"] < 1e-6


@pytest.mark.parametrize("model", [Sarima(), Ets()])
def test_a_refit_keeps_the_orders_and_moves_the_coefficients(model):
    past = history(season(400) + np.append(red_noise(0.3, 200), red_noise(0.9, 200, seed=1)))
    first = model.fit(past.cut(199))
    (before,), (after,) = model.summary(first), model.summary(model.refit(first, past))
    assert after["order"] == before["order"]
    assert after["sigma2"] != before["sigma2"]
    assert after["residuals"] == before["residuals"] + 200


@pytest.mark.parametrize("name", MODELS)
def test_intervals_cover_at_every_lead(name):
    found = hindcasts(name, history(season(480) + red_noise(0.6, 6, 480)), 100, 3)
    assert coverage(*found, 0.8) == pytest.approx(0.8, abs=0.06)
    assert coverage(*found, 0.9) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("name", MODELS)
def test_the_spread_follows_the_season_and_rain_stays_above_zero(name):
    wet = np.tile([0, 0, 0, 5, 40, 150, 300, 250, 90, 10, 0, 0], 30)
    rain = wet * np.random.default_rng(0).gamma(3, 1 / 3, 360)
    members = issue(name, history(rain, "precip"), 12)[0].members[0]
    assert members.min() >= 0
    assert members[0].std() < members[6].std() / 10
    assert members[6].mean() == pytest.approx(300, rel=0.25)


def test_daily_data_gets_harmonics_and_says_so():
    past = history(season(2192, "daily") + red_noise(0.7, 2192), freq="daily")
    for settings in ({}, {"order": (1, 0, 0), "seasonal_order": (0, 1, 1)}):
        found, _ = issue("sarima", past, 200, **settings)
        assert found.status == ("harmonics in place of period 365",)
        assert found.members[0].mean(axis=-1)[30:] == pytest.approx(season(2392, "daily")[-170:], abs=1.2)


@pytest.mark.parametrize("name", MODELS)
def test_awkward_series_get_a_status_and_spare_the_others(name):
    values = np.tile(season(121) + red_noise(0.5, 121), (5, 1))
    values[1], values[2], values[3, :-14], values[4] = 7, 0, np.nan, np.nan
    values[2, 60] = 20
    found, _ = issue(name, history(values, "precip"))
    assert np.allclose(found.members[0], issue(name, history(values[0], "precip"))[0].members[0], atol=1e-3)
    assert (found.members[1] == 7).all() and "constant" in found.status[1]
    assert 0 <= found.members[2].min() <= found.members[2].max() <= 20
    assert found.status[0] == OK and all("too short" in status for status in found.status[3:])


@pytest.mark.parametrize("name", MODELS)
def test_a_gap_before_the_origin_lengthens_the_lead(name):
    values = season(300) + red_noise(0.8, 300)
    model = catalogue.model(name).model
    params = model.fit(history(values))
    later = model.forecast(params, history(np.append(values, [np.nan] * 4)), 2).members
    assert np.allclose(later, model.forecast(params, history(values), 6).members[:, 4:])


@pytest.mark.parametrize("model", [Arima(), Ets(), Arima(order=(1, 1, 0), constant=True, harmonics=False)])
def test_a_fit_serves_a_history_that_begins_elsewhere(model):
    values = season(300) + red_noise(0.5, 300)
    params = model.fit(history(values))
    whole, part = (model.forecast(params, history(values[cut:], start=cut), 12).members for cut in (0, 101))
    assert np.allclose(whole, part, atol=0.5)


@pytest.mark.parametrize(
    "model",
    [
        Sarima(order=(1, 0, 1), seasonal_order=(0, 1, 1)),
        Ets(trend="damped"),
        Ets(trend="linear"),
        Ets(trend="flat"),
    ],
)
def test_errors_by_lead_are_those_of_real_forecasts(model):
    values = season(240) + red_noise(0.7, 240).cumsum() / 3 + red_noise(0, 20, 12).cumsum(axis=0).ravel()
    series = Series(values, 0, "monthly", False)
    record = model._estimate(series, None)
    whole = model._filter(record, series, 14)
    path = model._filter(record, series._replace(values=values[:200]), 14).path
    found = [errors[200 + lag] for lag, errors in enumerate(errors_by_lead(whole.residuals, whole.response))]
    assert found == pytest.approx(values[200:214] - path, abs=0.02)


def test_filling_is_the_gaussian_expectation():
    values = red_noise(0.8, 60)
    values[[5, 20, 21, 22, 23]] = np.nan
    gaps, centred = np.isnan(values), values - np.nanmean(values)
    memory = np.nansum(centred[1:] * centred[:-1]) / np.nansum(centred**2)
    covariance = memory ** np.abs(np.arange(60)[:, None] - np.arange(60))
    expected = covariance[gaps][:, ~gaps] @ np.linalg.solve(covariance[~gaps][:, ~gaps], centred[~gaps])
    assert filled(values)[gaps] == pytest.approx(expected + np.nanmean(values))


def _with(past, **predictors):
    return replace(past, predictor_names=tuple(predictors), predictors=np.array(list(predictors.values())))


def test_a_leading_predictor_is_found_among_useless_ones():
    index, noise, walk = red_noise(0.3, 3, 482, seed=1)
    past = history(season(480) + 1.5 * index[:-2] + red_noise(0, 480))
    told = _with(past, index=index[2:], noise=noise[2:], walk=walk[2:].cumsum())
    assert issue("sarima", told)[1][0]["predictors"] == "index"
    found = hindcasts("sarima", told, 100, 2)
    assert loss(*found)[..., 1].mean() < 0.7 * loss(*hindcasts("sarima", past, 100, 2))[..., 1].mean()
    assert coverage(*found, 0.8) == pytest.approx(0.8, abs=0.1)


def test_useless_predictors_do_no_harm():
    past = history(season(360) + red_noise(0.4, 8, 360))
    useless = {f"index{n}": row for n, row in enumerate(red_noise(0.9, 5, 360, seed=1))}
    told = _with(past, **useless, co2=np.arange(360.0) ** 2, flat=np.ones(360), absent=np.full(360, np.nan))
    plain, found = (loss(*hindcasts("arima", one, 30, 3, order=(1, 0, 0))).mean() for one in (past, told))
    assert found < 1.005 * plain


def test_only_the_past_of_a_copy_of_the_target_is_used():
    past = history(season(480) + red_noise(0, 480))
    told = _with(past, copy=past.values[0] + 0.1 * red_noise(0, 480, seed=1))
    assert loss(*hindcasts("sarima", told, 60)).mean() > 0.98 * loss(*hindcasts("sarima", past, 60)).mean()


def test_biased_guidance_helps_and_may_be_absent():
    truth = season(362) + red_noise(0.3, 362)
    issued = truth + 0.5 * red_noise(0, 362, seed=1) + 3 + season(362) / 2
    guidance = np.stack([issued[1:-1], issued[2:]], axis=-1)[None, None]
    plain, told = history(truth[:360]), history(truth[:360], guidance=guidance.copy())
    assert (
        loss(*hindcasts("sarima", told, 60, 2)).mean() < 0.6 * loss(*hindcasts("sarima", plain, 60, 2)).mean()
    )
    guidance[:, :, -1] = np.nan
    assert np.allclose(
        issue("sarima", replace(told, guidance=guidance), 2)[0].members, issue("sarima", plain, 2)[0].members
    )


def test_worker_processes_give_the_same_numbers():
    past = history(season(120) + red_noise(0.5, 2, 120))
    alone = issue("arima", past, order=(1, 0, 0))[0].members
    with limit_jobs(2):
        assert np.allclose(issue("arima", past, order=(1, 0, 0))[0].members, alone)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("arima", "order", "1,1"),
        ("arima", "order", "1,-1,1"),
        ("arima", "order", "1,0.5,1"),
        ("arima", "order", "400,0,0"),
        ("arima", "criterion", "best"),
        ("arima", "constant", "maybe"),
        ("sarima", "seasonal_order", "0,1,1,12"),
        ("sarima", "harmonics", "4"),
        ("ets", "trend", "quadratic"),
        ("chronos:Chronos", "context", "0"),
    ],
)
def test_bad_settings_are_named(name, setting, value):
    with pytest.raises(InputError, match=setting):
        catalogue.model(f"stationcast.models.{name}" if ":" in name else name, **{setting: value})


@pytest.mark.parametrize("name", ["sarima", "residual+ets"])
def test_a_saved_fit_forecasts_the_same_and_a_backtest_shows_the_details(name, tmp_path):
    record = sample_panel(years=8).to_table().filter(station="a")
    stationcast.fit(record, model=name, horizon=3).save(tmp_path / "model")
    loaded = stationcast.forecast(record, load=tmp_path / "model", horizon=3, verify=False)
    assert loaded.table["q90"].equals(
        stationcast.forecast(record, model=name, horizon=3, verify=False).table["q90"]
    )
    stationcast.backtest(record, models=name, start="1997", horizon=1).details.write_csv(
        tmp_path / "details.csv"
    )
    details = pl.read_csv(tmp_path / "details.csv")
    assert (
        details["order"].str.contains(r"^(ARIMA|ETS)\(").all()
        and details["ljung_box_p"].is_between(0, 1).all()
    )
