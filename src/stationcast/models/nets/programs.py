"""The compiled programs.

Arrays are padded to a few shapes and numeric settings are arguments, so one program serves every variable,
fold, seed and refit of an architecture. They release the GIL, so independent fits run on threads.
"""

import os
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.scipy.stats import norm

from stationcast.core.files import cache_folder
from stationcast.models.nets.network import assemble, flatten
from stationcast.models.nets.settings import Architecture

CHUNK = 64
"""Windows that are run at once outside training."""

# Worker processes share a GPU, so none may take most of its memory in advance.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if jax.config.values["jax_compilation_cache_dir"] is None:
    jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

# Each fit has a thread already, and handing every epoch on to another costs a twentieth of its time.
jax.config.update("jax_cpu_enable_async_dispatch", False)

# The cores are spent on separate fits, which also keeps a fit's sums in one order on any number of cores.
_OPTIONS = {"xla_cpu_multi_thread_eigen": False, "xla_cpu_prefer_vector_width": 512}
if jax.__version_info__ < (0, 11):
    _OPTIONS["xla_cpu_use_fusion_emitters"] = False  # the older emitters compile and run small loops faster


class Examples(NamedTuple):
    """Windows [example, time, channel], with targets and their weights [example, lead], all float32.

    A missing target is 0 with a weight of 0.
    """

    windows: Any
    targets: Any
    weights: Any

    def take(self, rows: Any) -> "Examples":
        return Examples(*(array[rows] for array in self))

    def padded(self, length: int) -> "Examples":
        """Repeated up to `length` with no weight, so the padding has the statistics of the real windows."""
        count = len(self.targets)
        longer = self.take(np.arange(length) % count)
        longer.weights[count:] = 0
        return longer


def _compiled(static: int) -> Callable[[Callable], Callable]:
    """Compile a function whose first `static` arguments choose the program."""

    def decorate(function: Callable) -> Callable:
        @wraps(function)
        def precise(*arguments: Any) -> Any:
            # A GPU would otherwise multiply with 10-bit mantissas, and disagree with a CPU.
            with jax.default_matmul_precision("highest"):
                return function(*arguments)

        return jax.jit(precise, static_argnums=range(static), compiler_options=_OPTIONS)

    return decorate


def _loss(outputs: Array, examples: Examples) -> Array:
    """The weighted sum of squared errors or, given a log spread for each lead too, of a normal's CRPS."""
    leads = examples.targets.shape[1]
    error = examples.targets - outputs[:, :leads]
    if outputs.shape[1] == leads:
        return (examples.weights * error**2).sum()
    spread = jnp.exp(outputs[:, leads:])
    z = error / spread
    crps = spread * (z * jax.lax.erf(z / np.sqrt(2)) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi))
    return (examples.weights * crps).sum()


def _optimiser(name: str, rate: Any, momentum: Any) -> optax.GradientTransformation:
    if name == "adam":
        return optax.adam(rate, b1=momentum, eps=1e-7)
    return optax.sgd(rate, momentum) if name == "momentum" else optax.rprop(rate, max_step_size=1.0)


@_compiled(1)
def start(trainer: str, weights: Array, rate: Array) -> optax.OptState:
    return _optimiser(trainer, rate, 0.0).init(weights)


@_compiled(2)
def epoch(
    shape: Architecture,
    trainer: str,
    weights: Array,
    state: optax.OptState,
    examples: Examples,
    batches: Array,
    count: Array,
    numbers: Array,
) -> tuple[Array, optax.OptState, Array]:
    """A step on each of the first `count` rows of `batches`. Also gives the sum of their losses."""
    rate, momentum, l2 = numbers
    update = _optimiser(trainer, rate, momentum).update

    def step(index: Array, carry: tuple[Array, optax.OptState, Array]) -> tuple[Array, optax.OptState, Array]:
        weights, state, total = carry
        batch = examples.take(batches[index])
        loss, slope = jax.value_and_grad(
            lambda weights: _loss(assemble(shape, weights)(batch.windows, training=True), batch)
        )(weights)
        change, state = update(slope / batch.weights.sum() + 2 * l2 * weights, state)
        return weights + change, state, total + loss

    return jax.lax.fori_loop(0, count, step, (weights, state, jnp.float32(0)))


@_compiled(1)
def measure(shape: Architecture, weights: Array, windows: Array) -> Array:
    return flatten(assemble(shape, weights).measure(windows))


@_compiled(1)
def _run(shape: Architecture, weights: Array, windows: Array) -> Array:
    return assemble(shape, weights)(windows)


def predict(shape: Architecture, weights: Any, windows: np.ndarray) -> np.ndarray:
    """Outputs [window, output] for any number of windows, from one program."""
    padded = np.zeros((len(windows) + -len(windows) % CHUNK, *windows.shape[1:]), np.float32)
    padded[: len(windows)] = windows
    chunks = [_run(shape, weights, chunk) for chunk in padded.reshape(-1, CHUNK, *windows.shape[1:])]
    return np.concatenate([np.empty((0, shape.outputs), np.float32), *chunks])[: len(windows)]


@_compiled(1)
def loss(shape: Architecture, weights: Array, chunks: Examples, count: Array) -> Array:
    """The sum of the losses of the first `count` chunks."""

    def add(index: Array, total: Array) -> Array:
        chunk = chunks.take(index)
        return total + _loss(assemble(shape, weights)(chunk.windows), chunk)

    return jax.lax.fori_loop(0, count, add, jnp.float32(0))


@_compiled(1)
def gradient(shape: Architecture, weights: Array, chunk: Examples) -> tuple[Array, Array]:
    """The sum of a chunk's losses, and its gradient."""
    return jax.value_and_grad(lambda weights: _loss(assemble(shape, weights)(chunk.windows), chunk))(weights)


@_compiled(1)
def jacobian(shape: Architecture, weights: Array, windows: Array) -> Array:
    """The derivatives [window, output, weight] of a chunk's outputs."""

    def one(weights: Array, window: Array) -> Array:
        return assemble(shape, weights)(window[None])[0]

    return jax.vmap(partial(jax.jacrev(one), weights))(windows)
