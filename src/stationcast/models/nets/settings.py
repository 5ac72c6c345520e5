"""The settings that every network has."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.models.common.checks import within

RECURRENT = ("rnn", "gru", "lstm", "bigru", "bilstm")
LAYERS = ("dense", *RECURRENT, "attention", "transformer")
ACTIVATIONS = ("sigmoid", "tanh", "linear", "relu")
TRAINERS = ("adam", "momentum", "rprop", "bfgs", "cg", "lm", "bayes")
LEAST_SQUARES = ("lm", "bayes")

_MATLAB = {
    "logsig": "sigmoid",
    "tansig": "tanh",
    "purelin": "linear",
    "poslin": "relu",
    "traingdm": "momentum",
    "learngdm": "momentum",
    "trainrp": "rprop",
    "trainbfg": "bfgs",
    "traincgp": "cg",
    "trainlm": "lm",
    "trainbr": "bayes",
}
_LEAST_LEADS: dict[Freq, int] = {"monthly": 12, "daily": 30}


class Architecture(NamedTuple):
    """All that decides a network's compiled program. Fits with equal architectures share one."""

    window: int
    channels: int
    outputs: int
    filters: tuple[int, ...]
    kernel: int
    pool: int
    batch_norm: bool
    layers: tuple[tuple[str, str], ...]
    units: int
    heads: int
    time_distributed: int
    output_activation: str


@dataclass(frozen=True)
class Settings:
    """A network is its convolutions (`filters`), then its `layers`, then a dense output.

    docs/networks.md describes each setting.
    """

    window: int = 12
    filters: tuple[int, ...] = ()
    kernel: int = 3
    pool: int = 2
    batch_norm: bool = False
    layers: tuple[str, ...] = ()
    units: int = 50
    activation: tuple[str, ...] = ("tanh",)
    heads: int = 2
    time_distributed: int = 0
    output_activation: str = "linear"

    trainer: str = "adam"
    epochs: int = 200
    batch_size: int = 12
    learning_rate: float = 0.005
    momentum: float = 0.9
    l2: float = 0.0
    goal: float = 0.0
    validation: float = 0.1
    patience: int | None = None
    validation_curve: bool = False

    leads: int | None = None
    seed: int = 0
    refit_years: int = 10

    def __post_init__(self) -> None:
        for name in ("filters", "layers", "activation"):
            value = getattr(self, name)
            object.__setattr__(self, name, tuple(value) if isinstance(value, list | tuple) else (value,))
        self._choose("layers", LAYERS)
        self._choose("activation", ACTIVATIONS)
        self._choose("output_activation", ACTIVATIONS)
        self._choose("trainer", TRAINERS)
        within(self, 1, 1024, "window", "filters", "kernel", "pool", "units", "heads", "refit_years")
        within(self, 0, 1024, "time_distributed")
        within(self, 1, 100_000, "epochs", "batch_size", "patience", "leads")
        within(self, 0.0, 1e9, "learning_rate", "l2", "goal")
        within(self, 0.0, 0.999, "momentum")
        within(self, 0.0, 0.5, "validation")
        self._check_layers()

    def architecture(self, channels: int, outputs: int) -> Architecture:
        activations = self.activation * len(self.layers) if len(self.activation) == 1 else self.activation
        own: dict[str, Any] = {"channels": channels, "outputs": outputs}
        own["layers"] = tuple(zip(self.layers, activations, strict=True))
        return Architecture(
            **{name: getattr(self, name) for name in Architecture._fields if name not in own}, **own
        )

    def lead_count(self, freq: Freq) -> int:
        """The leads to fit. Up to a year of months or a month of days, the horizon changes no forecast."""
        return max(self.leads or 0, _LEAST_LEADS[freq])

    def _check_layers(self) -> None:
        if len(self.activation) not in (1, len(self.layers)) or not self.activation:
            raise InputError(f"activation needs one name, or one for each of the {len(self.layers)} layers.")
        least = 1 + len(self.filters) * (self.kernel + self.pool - 2)
        if self.window < least:
            raise InputError(
                f"A window of {self.window} is too short for these convolutions. "
                f"Set window to at least {least}, or lower kernel or pool."
            )
        if "transformer" in self.layers and self.units % self.heads:
            raise InputError(f"units ({self.units}) must be a multiple of heads ({self.heads}).")
        if self.batch_norm and not self.filters:
            raise InputError("batch_norm follows the first convolution, so it needs filters.")
        for before, after in zip(self.layers, self.layers[1:], strict=False):
            if before in ("dense", "attention") and after != "dense":
                raise InputError(
                    f"In layers, only 'dense' can follow {before!r}, which leaves no time steps."
                )
        if self.time_distributed and {"dense", "attention"} & set(self.layers):
            raise InputError(
                "time_distributed needs time steps, which 'dense' and 'attention' layers remove."
            )

    def _choose(self, name: str, choices: tuple[str, ...]) -> None:
        """Check a name or a tuple of names, and turn MATLAB's into ours."""
        value = getattr(self, name)
        several = name in ("layers", "activation")
        words = tuple(_MATLAB.get(str(word), str(word)) for word in (value if several else [value]))
        for word in words:
            if word not in choices:
                raise InputError(f"{name} cannot be {word!r}. Choose from: {', '.join(choices)}.")
        object.__setattr__(self, name, words if several else words[0])
