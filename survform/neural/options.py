"""The options of a neural fit, checked once."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..checks import count, flag, number
from ..errors import DataError, TooLargeError, check_choice
from .network import ACTIVATIONS

Activation = Literal["relu", "elu", "selu", "silu", "softplus", "sigmoid", "tanh"]
#: Compiling takes time in proportion to the depth.
MAX_LAYERS = 16
MAX_MEMBERS = 100
LEARNING_RATE = 0.01


@dataclass(frozen=True)
class NeuralOptions:
    """As `nmtlr` takes them, apart from the time grid."""

    hidden: tuple[int, ...]
    activation: str
    dropout: float
    l2: float | None
    ensemble: int | None
    epochs: int | None
    validation_fraction: float
    partial_credit: bool
    seed: int
    #: The defaults are those of a file from before these options.
    additive_share: float | None = 0.0
    learning_rate: float = LEARNING_RATE
    batch_size: int | None = None
    device: str = "cpu"


def read_options(given: Mapping[str, Any]) -> NeuralOptions:
    """The options as plain Python values, or an error that names the one that cannot be used."""
    activation, ensemble, l2, epochs = (given[name] for name in ("activation", "ensemble", "l2", "epochs"))
    check_choice("activation", activation, ACTIVATIONS)
    members = None if ensemble is None else count("ensemble", ensemble)
    if members is not None and members > MAX_MEMBERS:
        raise TooLargeError(f"ensemble={members} is past the limit of {MAX_MEMBERS} networks. Use fewer.")
    if l2 is not None and not 0 <= number("l2", l2) <= 1e12:
        raise DataError(f"l2={l2!r} cannot be used. Give a number from 0 to 1e12, or None.")
    hidden = _layers(given["hidden"])
    rate = given["learning_rate"]
    batch = given["batch_size"]
    device = given["device"]
    if not 0 < number("learning_rate", rate) <= 1:
        raise DataError(
            f"learning_rate={rate!r} cannot be used. Give a number above 0 and up to 1, such as 0.01."
        )
    if not (isinstance(device, str) and re.fullmatch(r"auto|cpu|gpu(:[0-9]+)?", device.lower())):
        raise DataError(
            f'device={device!r} cannot be used. Give "auto", "cpu", "gpu", or one such as "gpu:1".'
        )
    return NeuralOptions(
        hidden=hidden,
        activation=str(activation),
        dropout=_share("dropout", given["dropout"]),
        l2=None if l2 is None else float(l2),
        ensemble=members,
        epochs=None if epochs is None else count("epochs", epochs),
        validation_fraction=_share("validation_fraction", given["validation_fraction"]),
        partial_credit=flag("partial_credit", given["partial_credit"]),
        seed=count("seed", given["seed"], least=0),
        additive_share=_additive_share(given["additive_share"], hidden),
        learning_rate=float(rate),
        batch_size=None if batch is None else count("batch_size", batch),
        device=device.lower(),
    )


def _additive_share(share: Any, hidden: tuple[int, ...]) -> float | None:
    if share is None:
        return None
    if not 0 <= number("additive_share", share) <= 1:
        raise DataError(f"additive_share={share!r} cannot be used. Give a share from 0 to 1, or None.")
    if share and not hidden:
        raise DataError(
            f"additive_share={share!r} needs hidden layers, as hidden=() is linear MTLR alone. Leave one out."
        )
    return float(share)


def _layers(hidden: Any) -> tuple[int, ...]:
    widths = list(hidden) if isinstance(hidden, list | tuple) or np.ndim(hidden) == 1 else [hidden]
    if len(widths) > MAX_LAYERS:
        raise TooLargeError(f"hidden has {len(widths)} layers, and the limit is {MAX_LAYERS}. Use fewer.")
    try:
        return tuple(count("hidden", width) for width in widths)
    except DataError:
        raise DataError(
            f"hidden={hidden!r} cannot be used. Give each layer's units, as in (48, 16), or () for none."
        ) from None


def _share(name: str, value: Any) -> float:
    if not 0 <= (share := number(name, value)) < 1:
        raise DataError(f"{name}={value!r} cannot be used. Give a share from 0 up to, but not including, 1.")
    return share
