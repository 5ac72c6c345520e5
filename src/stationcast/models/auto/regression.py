"""Each lead's anomaly on the features: a ridge regression shrunk to the peers', and theirs to the prior."""

import numpy as np

from stationcast.models.auto.arrays import Array, Arrays, Sample, namespace, peers, total
from stationcast.models.auto.memory import LAST, OWN, QUICK

_PLAIN = 16  # four standard errors, squared
_ANCHOR = 3  # records' worth of evidence that a wandering series keeps the level that it has reached
_LEAD_SCALES = np.array([0.7, 2.5, 10, 60])


def fit(prior: Arrays, sample: Sample, x: Array, z: Array, leads: np.ndarray) -> dict[str, Array]:
    """From features `x` [series, feature, time] and anomalies `z` [series, time].

    Gives `coefficients` [series, feature, lead], the errors' `growth` [series, lead] from lead 1, and their
    `ceiling`: the spread of anomalies, in lead-1 errors. `inverse` solves the normal equations for more
    targets.
    """
    xp = namespace(x)
    weights = sample.fading(prior["regression_decay"]) / sample.per_month
    weighted, count = x * weights[:, None], total(weights)[..., None] + 1
    gram = weighted @ x.mT

    def ahead(values: Array) -> Array:
        """What follows each origin: [series, time, lead]."""
        padded = xp.concatenate([values, xp.zeros((len(values), leads[-1]))], axis=1)
        return xp.stack([padded[:, lead : lead + values.shape[1]] for lead in leads], axis=1).mT

    usual = prior["coefficients"] @ np.exp(-(leads - 1) / _LEAD_SCALES[:, None])
    later, pairs = ahead(z), weights[:, None] @ ahead(sample.seen) + 1
    # All leads share one matrix. So an origin whose target is missing counts as having done what is usual.
    moments = weighted @ later + (1 - pairs / count) * (gram @ usual)
    variance = (weights[:, None] @ later**2 + 1) / pairs

    # The priors were learnt on noisy weather. A smooth series shows its coefficients much sooner.
    rough = sample.roughness(z)
    looseness = rough ** (2 * QUICK + OWN)
    # Less its own mean and trend, even a random walk seems to return, so there the prior is persistence.
    wandering = sample.wandering(rough)[..., None]
    usual = usual + wandering * (LAST[:, None] - usual)
    anchor = _ANCHOR * wandering * count * np.outer(OWN, OWN)

    def penalty(log_precision: Array) -> Array:
        # A short record's climatology has absorbed its slow swings, so it says little about them.
        precision = xp.exp(log_precision + prior["short_precision"] * sample.shortness) * looseness
        return (prior["mixing"] * precision[:, None]) @ prior["mixing"].mT

    share = worth_of_peers(prior, sample)
    their_gram, their_moments = share * peers(sample.alike, gram), share * peers(sample.alike, moments)
    pooled = usual + xp.linalg.solve(
        their_gram + penalty(prior["pooled_precision"]), their_moments - their_gram @ usual
    )
    # Where a series plainly differs from its peers, the prior gives way, as one with heavy tails would.
    unexplained = moments - gram @ pooled
    t_squared = unexplained[..., 0] ** 2 / (xp.diagonal(gram, axis1=1, axis2=2) + 1) / variance[..., 0]
    unusual = 1 + (t_squared / _PLAIN) ** 2
    own = prior["own_precision"] - prior["lonely"] * (1 - share[:, 0]) - xp.log(unusual)
    inverse = xp.linalg.inv(gram + penalty(own) + anchor)
    # At longer leads, errors overlap and the signal is weaker, so less is taken from the record.
    distrust = xp.exp(prior["distrust"]) / unusual.max(axis=1, keepdims=True) * rough**3
    coefficients = usual + leads ** -distrust[..., None] * (pooled + inverse @ unexplained - usual)

    explained = (coefficients * (2 * moments - gram @ coefficients)).sum(axis=1, keepdims=True) / count
    left = xp.sqrt(xp.maximum(variance - explained, 0.01 * variance))[:, 0]
    return {
        "coefficients": coefficients,
        "growth": left / left[:, :1],
        "ceiling": xp.sqrt(variance[:, 0, :1]) / left[:, :1],
        "inverse": inverse,
    }


def worth_of_peers(prior: Arrays, sample: Sample) -> Array:
    """[series, 1, 1], from 0 alone towards 1. Peers share weather, so many are worth one more record."""
    others = total(sample.alike)
    return (others / (others + namespace(others).exp(prior["peers_needed"])))[..., None]
