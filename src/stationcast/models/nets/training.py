"""One training loop for every network. Trainers differ only in how they find the next epoch's weights."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from stationcast.core.errors import InputError
from stationcast.models.nets import marquardt, programs
from stationcast.models.nets.programs import CHUNK, Examples
from stationcast.models.nets.settings import LEAST_SQUARES, Architecture, Settings

_DIVERGED = 1000
"""A mean loss that no sound fit ends near, since targets are scaled to about 1."""
_DENSE_BFGS = 300
"""Weights up to which BFGS keeps its whole inverse Hessian. SciPy's update of it takes cubic time."""


@dataclass(frozen=True, eq=False)
class Trained:
    """`losses` [epoch, 2] are the mean training and validation loss, the second NaN where it is not taken.

    `weights` are those of `epoch`: the best on the validation part if `patience` is set, or else the last.
    """

    weights: np.ndarray
    losses: np.ndarray
    epoch: int
    diverged: bool


def train(
    settings: Settings,
    shape: Architecture,
    weights: np.ndarray,
    training: Examples,
    validation: Examples,
    rng: np.random.Generator,
) -> Trained:
    """Train from these weights. `training` has at least one example, and each has a target."""
    if shape.batch_norm:
        weights = np.asarray(programs.measure(shape, weights, _sample(training, rng)))
    watched = len(validation.targets) and (settings.patience or settings.validation_curve)
    progress = _Progress(settings, _Loss(shape, validation) if watched else None, weights)
    with suppress(StopIteration), np.errstate(all="ignore"):
        if settings.trainer in LEAST_SQUARES:
            _least_squares(settings, shape, weights, training, progress)
        elif settings.trainer in ("bfgs", "cg"):
            _line_search(settings, shape, weights, training, progress)
        else:
            _descend(settings, shape, weights, training, progress, rng)
    losses = np.array(progress.losses, dtype=np.float32).reshape(-1, 2)
    diverged = len(losses) > 0 and not losses[-1, 0] < _DIVERGED
    return Trained(np.asarray(progress.kept, dtype=np.float32), losses, progress.epoch, diverged)


class _Loss:
    """The mean loss of some examples, as a function of the weights."""

    def __init__(self, shape: Architecture, examples: Examples) -> None:
        self.shape, self.total = shape, float(examples.weights.sum())
        self.count = -(-len(examples.targets) // CHUNK)
        padded = examples.padded(_bucket(len(examples.targets)))
        self.chunks = Examples(*(array.reshape(-1, CHUNK, *array.shape[1:]) for array in padded))
        self.on_device = jax.device_put(self.chunks)

    def __call__(self, weights: Any) -> float:
        return float(programs.loss(self.shape, weights, self.on_device, self.count)) / self.total

    def with_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        parts = [programs.gradient(self.shape, weights, self.chunks.take(i)) for i in range(self.count)]
        losses, slopes = zip(*parts, strict=True)
        return np.sum(losses, dtype=float) / self.total, np.sum(slopes, axis=0, dtype=float) / self.total


@dataclass
class _Progress:
    """Hears of each epoch, keeps the weights to return, and raises StopIteration when training is over."""

    settings: Settings
    validate: _Loss | None
    kept: Any
    epoch: int = 0
    best: float = np.inf
    losses: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.patience = self.settings.patience if self.validate else None
        if self.patience and self.validate:
            self.best = self.validate(self.kept)

    def __call__(self, weights: Any, loss: Any, count: float = 1) -> None:
        checked = self.validate(weights) if self.validate else np.nan
        loss = float(loss) / count
        self.losses.append((loss, checked))
        epoch = len(self.losses)
        if not self.patience or checked < self.best:
            self.kept, self.epoch, self.best = weights, epoch, checked
        stalled = self.patience and epoch - self.epoch >= self.patience
        if stalled or epoch >= self.settings.epochs or not self.settings.goal < loss < np.inf:
            raise StopIteration


def _descend(
    settings: Settings,
    shape: Architecture,
    weights: Any,
    examples: Examples,
    progress: _Progress,
    rng: np.random.Generator,
) -> None:
    """Adam and momentum on shuffled batches. Rprop follows the signs of the whole gradient, so has one."""
    count, total = len(examples.targets), float(examples.weights.sum())
    length = _bucket(count)
    size = count + -count % 256 if settings.trainer == "rprop" else min(settings.batch_size, length)
    steps = -(-count // size)
    # The last batch is filled up with padding, which has no weight.
    order = np.arange(length + -length % size, dtype=np.int32)
    data = jax.device_put(examples.padded(len(order)))
    sample = _sample(examples, rng) if shape.batch_norm else None
    numbers = np.array([settings.learning_rate, settings.momentum, settings.l2], dtype=np.float32)
    state = programs.start(settings.trainer, weights, numbers[0])
    while True:
        rng.shuffle(order[:count])
        batches = order.reshape(-1, size).copy()
        weights, state, loss = programs.epoch(
            shape, settings.trainer, weights, state, data, batches, steps, numbers
        )
        progress(weights if sample is None else programs.measure(shape, weights, sample), loss, total)


def _line_search(
    settings: Settings, shape: Architecture, weights: np.ndarray, examples: Examples, progress: _Progress
) -> None:
    """BFGS and Polak-Ribiere conjugate gradients, on all examples at once."""
    from scipy.optimize import OptimizeResult, minimize

    loss = _Loss(shape, examples)

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss.with_gradient(x.astype(np.float32))
        return value + settings.l2 * x @ x, slope + 2 * settings.l2 * x

    def report(intermediate_result: OptimizeResult) -> None:
        x = intermediate_result.x
        progress(x.astype(np.float32), intermediate_result.fun - settings.l2 * x @ x)

    method = "CG" if settings.trainer == "cg" else "BFGS" if len(weights) <= _DENSE_BFGS else "L-BFGS-B"
    options = {"maxiter": settings.epochs, "gtol": 1e-9}
    minimize(objective, weights.astype(float), jac=True, method=method, callback=report, options=options)


def _least_squares(
    settings: Settings, shape: Architecture, weights: np.ndarray, examples: Examples, progress: _Progress
) -> None:
    seen = examples.weights > 0
    count, root = int(seen.sum()), np.sqrt(examples.weights[seen], dtype=float)
    if min(count, len(weights)) > marquardt.MOST_RANK or count * len(weights) > marquardt.MOST_CELLS:
        raise InputError(
            f"The trainer {settings.trainer!r} cannot fit {len(weights):,} weights to {count:,} values. "
            "Use fewer units or a shorter record, or set trainer to 'adam'."
        )
    chunks = examples.padded(len(seen) + -len(seen) % CHUNK).windows.reshape(
        -1, CHUNK, shape.window, shape.channels
    )

    def residuals(x: np.ndarray) -> np.ndarray:
        return (programs.predict(shape, x.astype(np.float32), examples.windows) - examples.targets)[
            seen
        ] * root

    def jacobian(x: np.ndarray) -> np.ndarray:
        rows = np.concatenate([programs.jacobian(shape, x.astype(np.float32), chunk) for chunk in chunks])
        return rows[: len(seen)][seen] * root[:, None]

    total = float(examples.weights.sum())
    for step in marquardt.steps(
        residuals, jacobian, weights.astype(float), settings.l2 * total, bayesian=settings.trainer == "bayes"
    ):
        progress(step.weights.astype(np.float32), step.squared_error, total)


def _bucket(count: int) -> int:
    """The power of four, from 1,024 on, that examples are padded to. Loops stop before the padding."""
    return max(1024, 4 ** (((count - 1).bit_length() + 1) // 2))


def _sample(examples: Examples, rng: np.random.Generator) -> np.ndarray:
    """Windows that stand for all when batch normalisation is measured."""
    return examples.windows[np.resize(rng.permutation(len(examples.windows)), 1024)]
