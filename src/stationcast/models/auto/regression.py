"""Each lead's anomaly on the features: a ridge regression around the peers', which is one around the prior."""

import numpy as np

from stationcast.models.auto.arrays import Array, Arrays, Sample, namespace, peers, total

_LEAD_SCALES = np.array([0.7, 2.5, 10, 60])


def fit(prior: Arrays, sample: Sample, x: Array, z: Array, leads: np.ndarray) -> dict[str, Array]:
    """From features `x` [series, feature, time] and anomalies `z` [series, time].

    Gives `coefficients` [series, feature, lead], the errors' `growth` [series, lead] from lead 1, and their
    `ceiling`: the spread of anomalies, in lead-1 errors. `inverse` solves the normal equations for more targets.
    """
    xp = namespace(x)
    weights = sample.fading(prior["regression_decay"]) / sample.per_month
    weighted, count = x * weights[:, None], total(weights)[..., None] + 1
    gram = weighted @ x.mT

    def ahead(now: Array, later: Array) -> Array:
        """The sum over time of `now` [series, any, time] times `later` at each lead: [series, any, lead]."""
        return xp.concatenate([now[..., :-lead] @ later[:, lead:, None] for lead in leads], axis=-1)

    usual = prior["coefficients"] @ np.exp(-(leads - 1) / _LEAD_SCALES[:, None])
    pairs = ahead(weights[:, None], sample.seen) + 1
    # All leads share one matrix. So an origin whose target is missing counts as having done what is usual.
    moments = ahead(weighted, z) + (1 - pairs / count) * (gram @ usual)
    variance = (ahead(weights[:, None], z * z) + 1) / pairs

    def penalty(log_precision: Array) -> Array:
        return (prior["mixing"] * xp.exp(log_precision)[:, None]) @ prior["mixing"].mT

    share = worth_of_peers(prior, sample)
    their_gram, their_moments = share * peers(sample.alike, gram), share * peers(sample.alike, moments)
    pooled = usual + xp.linalg.solve(
        their_gram + penalty(prior["pooled_precision"]), their_moments - their_gram @ usual
    )
    inverse = xp.linalg.inv(gram + penalty(prior["own_precision"] - prior["lonely"] * (1 - share[:, 0])))
    coefficients = pooled + inverse @ (moments - gram @ pooled)

    explained = (coefficients * (2 * moments - gram @ coefficients)).sum(axis=1, keepdims=True) / count
    left = xp.sqrt(xp.maximum(variance - explained, 0.01 * variance))[:, 0]
    return {
        "coefficients": coefficients,
        "growth": left / left[:, :1],
        "ceiling": xp.sqrt(variance[:, 0, :1]) / left[:, :1],
        "inverse": inverse,
    }


def worth_of_peers(prior: Arrays, sample: Sample) -> Array:
    """[series, 1, 1], from 0 alone towards 1. Peers share weather, so many are worth about one more record."""
    others = total(sample.alike)
    return (others / (others + namespace(others).exp(prior["peers_needed"])))[..., None]
