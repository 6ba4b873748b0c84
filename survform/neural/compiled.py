"""The Keras model and its XLA-compiled loops. No other module imports TensorFlow."""

import gc
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import UnsupportedError, needs_extra
from ..numerics.arrays import Floats, Ints
from .network import Architecture, forward

#: Batches in one compiled call, and so between two chances for Ctrl-C.
CALL_STEPS = 32
#: Adam's memory of the gradient and of its square.
_MOMENTUM, _SPREAD = 0.9, 0.99
#: TensorFlow announces its oneDNN operations at any log level, unless they are off. XLA does not use them.
_QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keras draws from Python's global generator as it loads, and TensorFlow logs unless told not to.

    Garbage collection finds nothing during the import, and would take a seventh of its time.
    """
    state, unset = random.getstate(), _QUIET.keys() - os.environ.keys()
    os.environ.update({name: _QUIET[name] for name in unset})
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        random.setstate(state)
        if collecting:
            gc.enable()
        for name in unset:
            del os.environ[name]


with _undisturbed(), needs_extra("neural", "nmtlr"):
    import tensorflow as tf  # isort: skip
    import keras


class Ensemble(keras.Model):
    """All members at once: each has a row of ``parameters``, and each layer is one batched product."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(name="nmtlr", dtype="float32")
        self.architecture = architecture
        shape = (architecture.members, sum(architecture.sizes))
        self.parameters = self.add_weight(name="parameters", shape=shape, initializer="zeros")
        self.built = True

    def call(self, inputs: Any, basis: Any, kept: Any) -> Any:
        """The log-weights of the intervals."""
        layout = self.architecture
        parts = tf.split(self.parameters, layout.sizes, axis=1)
        arrays = [
            tf.reshape(part, (layout.members, *shape))
            for part, shape in zip(parts, layout.shapes, strict=True)
        ]
        return forward(arrays, basis, inputs, keras.activations.get(layout.activation), kept)


class Loops:
    """Loops over batches that hold no state, so that all fits of one shape, in any thread, share them.

    For that reason Adam is written out here: Keras's optimisers keep their state in variables.
    """

    def __init__(self, architecture: Architecture) -> None:
        self.model = Ensemble(architecture)
        self.train = tf.function(self._train, jit_compile=True, autograph=False)
        self.assess = tf.function(self._assess, jit_compile=True, autograph=False)

    def _loss(self, parameters: Any, table: Any, rows: Any, kept: Any = ()) -> Any:
        inputs, outcome, weights = (tf.gather(table[name], rows) for name in ("inputs", "outcome", "weights"))
        logits, _ = self.model.stateless_call([parameters], [], inputs, table["basis"], kept)
        # The floor keeps both logarithms finite when single precision underflows.
        mass = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, axis=-1, keepdims=True))) + 1e-20
        reached = mass * tf.gather(table["entry"], rows) if "entry" in table else mass
        entered, ended = (tf.math.log(tf.reduce_sum(part, axis=-1)) for part in (reached, mass * outcome))
        return tf.reduce_sum(weights * (entered - ended))

    def _train(self, state: Any, table: Any, batches: Any, count: Any, plan: Any, rates: Any) -> Any:
        def step(number: Any, total: Any, state: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(state["parameters"])
                loss = self._loss(state["parameters"], table, batches[number], plan["kept"])
            gradient = tape.gradient(loss, state["parameters"]) * plan["scale"]
            return number + 1, total + loss, _adam(state, gradient, plan, rates)

        return tf.while_loop(lambda number, *_: number < count, step, (0, 0.0, state))[1:]

    def _assess(self, parameters: Any, table: Any, batches: Any, count: Any) -> Any:
        def step(number: Any, total: Any) -> Any:
            return number + 1, total + self._loss(parameters, table, batches[number])

        return tf.while_loop(lambda number, _: number < count, step, (0, 0.0))[1]


def _adam(state: Any, gradient: Any, plan: Any, rates: Any) -> Any:
    """One step on the penalised loss, and the running average of the parameters after it."""
    gradient += plan["ridge"] * state["parameters"]
    first = _MOMENTUM * state["first"] + (1 - _MOMENTUM) * gradient
    second = _SPREAD * state["second"] + (1 - _SPREAD) * gradient**2
    steps = state["steps"] + 1
    unbiased = tf.sqrt(1 - _SPREAD**steps) / (1 - _MOMENTUM**steps)
    parameters = state["parameters"] - rates * unbiased * first / (tf.sqrt(second) + 1e-7)
    average = state["average"] + plan["blend"] * (parameters - state["average"])
    return {"parameters": parameters, "average": average, "first": first, "second": second, "steps": steps}


_loops = lru_cache(maxsize=16)(Loops)


class Trainer:
    """One fit's rows and optimiser state, as tensors. Batches are steps × members × rows of ``table``.

    It runs on the CPU, where a seed fixes the result and networks this small are quickest.
    """

    def __init__(
        self, architecture: Architecture, start: Floats, table: dict[str, Any], plan: dict[str, Any]
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise UnsupportedError(
                f"nmtlr trains with TensorFlow, but Keras's back end is {keras.backend.backend()!r}. "
                "Set KERAS_BACKEND=tensorflow before Python starts."
            )
        rest = np.zeros_like(start)
        state = {"parameters": start, "average": start, "first": rest, "second": rest, "steps": 0.0}
        with tf.device("CPU"):
            self.loops = _loops(architecture)
            self.table, self.plan, self.state = tf.nest.map_structure(_tensor, (table, plan, state))
        self.traces: dict[str, Any] = {}

    @property
    def average(self) -> Floats:
        """The running average of the parameters, members × parameters."""
        return self.state["average"].numpy()

    def train(self, batches: Ints, rates: Floats) -> float:
        """Take a step on each batch at each parameter's learning rate, and give their summed loss."""
        total = 0.0
        with tf.device("CPU"):
            for rows, count in _calls(batches):
                loss, self.state = self._run(
                    "train", self.state, self.table, rows, count, self.plan, _tensor(rates)
                )
                total += float(loss)
        return total

    def assess(self, batches: Ints) -> float:
        """The batches' summed loss under the averaged parameters, without dropout."""
        with tf.device("CPU"):
            return sum(
                float(self._run("assess", self.state["average"], self.table, *call))
                for call in _calls(batches)
            )

    def _run(self, name: str, *arguments: Any) -> Any:
        # Asking for the trace by name spares the user TensorFlow's warnings about retracing for new shapes.
        if name not in self.traces:
            self.traces[name] = getattr(self.loops, name).get_concrete_function(*arguments)
        return self.traces[name](*arguments)


def _tensor(values: Any) -> Any:
    return tf.constant(np.asarray(values, np.float32))


def _calls(batches: Ints) -> Iterator[tuple[Any, Any]]:
    """The batches in parts of one shape, with the number in each that are real."""
    for first in range(0, len(batches), CALL_STEPS):
        part, padded = (
            batches[first : first + CALL_STEPS],
            np.zeros((CALL_STEPS, *batches.shape[1:]), np.int32),
        )
        padded[: len(part)] = part
        yield tf.constant(padded), tf.constant(len(part))
