"""Rows and parameters as the compiled loops take them: padded, so that similar fits share one shape."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..multitask.discrete.likelihood import ResponseCoding
from ..numerics.arrays.blocks import row_blocks
from ..numerics.arrays.types import Bools, Floats, Ints
from .network import Architecture


@dataclass(frozen=True)
class TrainingRows:
    """The rows to learn from: rows × inputs, the coded response, and case weights with a mean of 1."""

    inputs: Floats
    coding: ResponseCoding
    weights: Floats
    #: Losses are given per subject.
    rows_per_subject: float
    #: Members × rows: which rows each member validates on, and does not train on.
    held: Bools
    #: Each interval's probability without covariates.
    probabilities: Floats
    #: Outputs × intervals.
    basis: Floats


def padded(architecture: Architecture) -> Architecture:
    """The sizes rounded up to multiples of eight. Extra inputs are zero, and extra intervals empty."""
    inputs, intervals = (-(-max(size, 1) // 8) * 8 for size in (architecture.inputs, architecture.intervals))
    outputs = architecture.outputs if architecture.hidden else intervals
    return replace(architecture, inputs=inputs, outputs=outputs, intervals=intervals)


def make_table(problem: TrainingRows, wide: Architecture) -> dict[str, Any]:
    """The problem's arrays, with rows of weight zero up to a power of two. There is at least one such row."""
    n_rows, size = len(problem.weights), len(problem.probabilities)
    length = 1 << max(n_rows, 2**18 // (wide.inputs + wide.intervals)).bit_length()
    table = {
        "inputs": _filled(problem.inputs, (length, wide.inputs)),
        "weights": _filled(problem.weights, (length,)),
        "basis": _filled(problem.basis, (wide.outputs, wide.intervals)),
    }
    for name, span in (("outcome", problem.coding.outcome), ("entry", problem.coding.entry)):
        if span is not None:
            table[name] = np.zeros((length, wide.intervals), np.float32)
            table[name][n_rows] = 1
            for rows in row_blocks(n_rows, size):
                table[name][rows, :size] = span[rows].credit(size, np.float32).T
    return table


def pack(arrays: list[Floats], wide: Architecture) -> Floats:
    """The members' arrays as members × parameters."""
    parts = [_filled(array, (wide.members, *shape)) for array, shape in zip(arrays, wide.shapes, strict=True)]
    parts[0][..., arrays[0].shape[-1] :] = -1e30
    return np.concatenate([part.reshape(wide.members, -1) for part in parts], axis=1)


def unpack(parameters: Floats, architecture: Architecture) -> tuple[Floats, ...]:
    """The inverse of `pack`, in double precision."""
    wide = padded(architecture)
    parts = np.split(parameters, np.cumsum(wide.sizes)[:-1], axis=1)
    return tuple(
        part.reshape(wide.members, *shape)[:, :rows, :columns].astype(float)
        for part, shape, (rows, columns) in zip(parts, wide.shapes, architecture.shapes, strict=True)
    )


def line_up(chosen: Bools, batch: int) -> Ints:
    """Members × places: each member's chosen rows, then the weightless row to fill the last batch."""
    places = np.full((len(chosen), -(-chosen.sum(axis=1).max() // batch) * batch), chosen.shape[1], np.int32)
    for member, rows in enumerate(map(np.flatnonzero, chosen)):
        places[member, : len(rows)] = rows
    return places


def in_batches(places: Ints, batch: int) -> Ints:
    """Members × places as steps × members × batch."""
    return places.reshape(len(places), -1, batch).swapaxes(0, 1)


def _filled(values: Floats, shape: tuple[int, ...]) -> Floats:
    result = np.zeros(shape, np.float32)
    result[tuple(map(slice, values.shape))] = values
    return result
