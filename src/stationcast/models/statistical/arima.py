"""ARIMA and seasonal ARIMA. statsforecast searches the orders; statsmodels estimates and filters.

The search compares conditional sums of squares, which is quick. The chosen model is then fitted by exact
maximum likelihood in a Kalman filter, which passes over gaps without filling them.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.core.errors import InputError
from stationcast.core.forecast import OK
from stationcast.models.common.filling import filled
from stationcast.models.statistical.base import Filtered, Record, Series, Statistical

_NONE = (0, 0, 0)


@dataclass(frozen=True)
class Arima(Statistical):
    """ARIMA of a fixed `order` (p, d, q), or of the one that a stepwise search finds for each series.

    `constant` adds a mean, or a drift after differencing. By default the search decides, and a fixed order
    gets a mean if it neither differences nor has `harmonics`.
    """

    order: tuple[int, int, int] | None = None
    constant: bool | None = None

    name: ClassVar[str] = "arima"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "order", _checked("order", self.order, (30, 2, 30)))
        if self.constant not in (None, True, False):
            raise InputError(f"constant is {self.constant!r}. Give true or false.")

    def _harmonics_by_default(self, freq: Freq) -> bool:
        return True

    def _seasonal_order(self, freq: Freq) -> tuple[int, int, int] | None:
        """None stands for a search."""
        return _NONE

    def _estimate(self, series: Series, earlier: Record | None) -> Record:
        record = earlier or self._orders(series)
        record = {key: record[key] for key in ("_order", "_seasonal", "constant")} | {"_zero": series.start}
        model = _state_space(record, series, 0)
        if model.k_params:
            # An earlier estimate on the edge of invertibility cannot be mapped back to start from.
            start = None if earlier is None else np.array(earlier["_params"])
            usable = (
                start is not None
                and np.abs(model.untransform_params(start)[model.k_exog :]).max(initial=0) < 5
            )
            found = model.fit(start if usable else None, disp=False, maxiter=100)
        else:
            found = model.filter([], cov_type="none")
        if not np.isfinite(found.llf):
            raise ValueError("the likelihood is not finite")
        names = list(model.param_names)
        if record["constant"]:
            names[0] = "drift_per_year" if record["_order"][1] + record["_seasonal"][1] else "mean"
        seasonal = "({},{},{})[12]".format(*record["_seasonal"]) if any(record["_seasonal"]) else ""
        return {
            "order": "ARIMA({},{},{})".format(*record["_order"]) + seasonal,
            **record,
            **dict(zip(names, found.params.tolist(), strict=True)),
            **{f"{name}_se": float(found.bse[index]) for index, name in enumerate(names)},
            "sigma2": float(found.scale),
            "log_likelihood": float(found.llf),
            "aic": float(found.aic),
            "aicc": float(found.aicc),
            "bic": float(found.bic),
            "_params": found.params.tolist(),
            "_terms": len(names) - record["constant"],
        }

    def _orders(self, series: Series) -> Record:
        seasonal = self._seasonal_order(series.freq)
        if self.order is not None or any(seasonal or _NONE):
            order, seasonal = self.order or _NONE, seasonal or _NONE
            needs_mean = not (series.adjusted or order[1] or seasonal[1])
            constant = needs_mean if self.constant is None else bool(self.constant)
            return {"_order": order, "_seasonal": seasonal, "constant": constant}

        from statsforecast.arima import auto_arima_f

        # Anomalies have no cycle or trend left to difference twice, and little memory of earlier years.
        narrow = {
            "D": 0,
            "max_d": 1,
            "max_P": 1,
            "max_Q": 1,
            "start_p": 1,
            "start_q": 1,
            "start_P": 0,
            "start_Q": 0,
        }
        allow_constant = not series.adjusted if self.constant is None else bool(self.constant)
        found = auto_arima_f(
            filled(series.values, 12 if series.freq == "monthly" else 1),
            period=12 if seasonal is None else 1,
            ic=self.criterion,
            method="CSS",
            approximation=False,
            allowmean=allow_constant,
            allowdrift=allow_constant,
            **(narrow if series.adjusted else {}),
        )
        p, q, seasonal_p, seasonal_q, _, d, seasonal_d = found["arma"]
        return {
            "_order": (p, d, q),
            "_seasonal": (seasonal_p, seasonal_d, seasonal_q),
            "constant": bool(self.constant or {"intercept", "drift"} & set(found["coef"])),
        }

    def _filter(self, record: Record, series: Series, steps: int) -> Filtered:
        model = _state_space(record, series, steps)
        model.update(np.array(record["_params"]))
        found = model.ssm.filter()
        length = len(series.values)
        # After a gap the error is that of a longer lead; its variance puts it back on the one-step scale.
        variance = found.forecasts_error_cov[0, 0, :length]
        residuals = (series.values - found.forecasts[0, :length]) * np.sqrt(found.scale / variance)
        residuals[variance > 1e4 * found.scale] = np.nan  # the values that only start the differences
        response = model.ssm.impulse_responses(steps)[:steps, 0]
        return Filtered(residuals, found.forecasts[0, length:], response)


@dataclass(frozen=True)
class Sarima(Arima):
    """`Arima` with terms at lags of 12 months: a fixed `seasonal_order` (P, D, Q), or searched ones.

    If only one of the two orders is given, the other is zeros. A `seasonal_order` describes the yearly cycle
    itself, so it turns `harmonics` off by default. Daily data has harmonics in place of seasonal terms.
    """

    seasonal_order: tuple[int, int, int] | None = None

    name: ClassVar[str] = "sarima"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "seasonal_order", _checked("seasonal_order", self.seasonal_order, (3, 2, 3)))
        for side in (0, 2):
            if self.order and self.seasonal_order and self.order[side] >= 12 and self.seasonal_order[side]:
                raise InputError("order and seasonal_order both have a term at lag 12. Lower one of them.")

    def _harmonics_by_default(self, freq: Freq) -> bool:
        return not any(self._seasonal_order(freq) or _NONE)

    def _seasonal_order(self, freq: Freq) -> tuple[int, int, int] | None:
        return self.seasonal_order if freq == "monthly" else _NONE

    def _remark(self, freq: Freq) -> str:
        if freq == "monthly":
            return OK
        return "harmonics in place of period 365" if self.harmonics in (None, True) else "no yearly cycle"


def _checked(name: str, order: Any, limits: tuple[int, int, int]) -> tuple[int, int, int] | None:
    if order is None:
        return None
    if not (
        isinstance(order, tuple | list)
        and len(order) == 3
        and all(
            isinstance(term, int | np.integer) and 0 <= term <= most
            for term, most in zip(order, limits, strict=True)
        )
    ):
        raise InputError(
            f"{name} is {order!r}. Give three whole numbers such as [1,1,1], at most {list(limits)}."
        )
    return int(order[0]), int(order[1]), int(order[2])


def _state_space(record: Record, series: Series, steps: int) -> Any:
    """The model over the series and `steps` gaps after it, in which the filter predicts the forecast."""
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    values = np.append(series.values, np.full(steps, np.nan))
    years = (series.start - record["_zero"] + np.arange(len(values))) / PER_YEAR[series.freq]
    order, seasonal = record["_order"], record["_seasonal"]
    return SARIMAX(
        values,
        exog=years ** (order[1] + seasonal[1]) if record["constant"] else None,
        order=order,
        seasonal_order=(*seasonal, 12 if any(seasonal) else 0),
        concentrate_scale=True,
    )
