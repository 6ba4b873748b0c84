"""The Keras model and its XLA-compiled loops. No other module imports TensorFlow."""

import gc
import os
import random
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import DataError, UnsupportedError, needs_extra
from ..numerics.arrays.types import Floats, Ints
from .network import Architecture, forward

#: Batches in one compiled call, and so between two chances for Ctrl-C.
CALL_STEPS = 32
#: Compiled loops that are kept for later fits, which need two each.
KEPT_LOOPS = 24
_ACCELERATOR = "GPU"
#: Adam's memory of the gradient and of its square.
_MOMENTUM, _SPREAD = 0.9, 0.99
#: TensorFlow announces its oneDNN operations at any log level, unless they are off. XLA does not use them.
_QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keras draws from Python's global generator as it loads, and TensorFlow logs unless told not to.

    Garbage collection finds nothing during the import, and would take a seventh of its time. Freezing and
    unfreezing makes the new objects old, so that the next collections do not go through them all either.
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
            gc.freeze()
            gc.unfreeze()
            gc.enable()
        for name in unset:
            del os.environ[name]


with _undisturbed(), needs_extra("neural", "nmtlr"):
    import tensorflow as tf  # isort: skip
    import keras

    from .loss import row_losses

#: TensorFlow's threads live in this process alone, and a fork of it would wait for them forever.
_PROCESS = os.getpid()


class Ensemble(keras.Model):
    """All members at once: each has a row of ``parameters``, and each layer is one batched product.

    Its loops over batches hold no state, so that all fits of one shape, in any thread, share them. For that
    reason Adam is written out here: Keras's optimisers keep their state in variables.
    """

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
        shapes = [(layout.members, *shape) for shape in layout.shapes]
        arrays = list(map(tf.reshape, parts, shapes))
        return forward(arrays, basis, inputs, keras.activations.get(layout.activation), kept)

    def _batch_loss(self, parameters: Any, table: Any, rows: Any, kept: Any = ()) -> Any:
        inputs, outcome, weights = (tf.gather(table[name], rows) for name in ("inputs", "outcome", "weights"))
        logits, _ = self.stateless_call([parameters], [], inputs, table["basis"], kept)
        entry = tf.gather(table["entry"], rows) if "entry" in table else None
        return tf.reduce_sum(weights * row_losses(logits, outcome, entry))

    def train(self, state: Any, table: Any, batches: Any, count: Any, plan: Any, rates: Any) -> Any:
        """The summed loss of the first ``count`` batches, and the state after a step on each."""

        def step(number: Any, total: Any, state: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(state["parameters"])
                loss = self._batch_loss(state["parameters"], table, batches[number], plan["kept"])
            gradient = tape.gradient(loss, state["parameters"]) * plan["scale"]
            return number + 1, total + loss, _adam(state, gradient, plan, rates)

        return tf.while_loop(lambda number, *_: number < count, step, (0, 0.0, state))[1:]

    def assess(self, parameters: Any, table: Any, batches: Any, count: Any) -> Any:
        """The summed loss of the first ``count`` batches."""

        def step(number: Any, total: Any) -> Any:
            return number + 1, total + self._batch_loss(parameters, table, batches[number])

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


class Compiled:
    """A function compiled for the CPU and arrays like ``arguments``, in a session of its own.

    TensorFlow frees XLA's machine code with a session, but keeps that of eager calls until the process ends.
    """

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        # With -1 the loop runs in the caller's thread.
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=-1)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default():
            parts = tf.nest.flatten(arguments)
            self._inputs = [tf.compat.v1.placeholder(part.dtype, part.shape) for part in parts]
            inputs = tf.nest.pack_sequence_as(arguments, self._inputs)
            traced = tf.function(function, jit_compile=True, autograph=False).get_concrete_function(*inputs)
            self._outputs, self._session = traced(*inputs), tf.compat.v1.Session(config=config)
        weakref.finalize(self, self._session.close)

    def __call__(self, *arguments: Any) -> Any:
        values = dict(zip(self._inputs, tf.nest.flatten(arguments), strict=True))
        return self._session.run(self._outputs, values)


def _on_device(function: Callable[..., Any], device: str) -> Callable[..., Any]:
    """``function`` compiled for tensors on ``device``, where its results stay."""
    compiled = tf.function(function, jit_compile=True, autograph=False)

    def call(*arguments: Any) -> Any:
        with tf.device(device):
            return compiled(*tf.nest.map_structure(tf.convert_to_tensor, arguments))

    return call


def choose_device(asked: str, large: bool) -> str:
    """The device to train on, given whether the fit is ``large`` enough for a GPU to pay."""
    if asked == "cpu" or (asked == "auto" and not large):
        return "cpu"
    seen = len(tf.config.list_logical_devices(_ACCELERATOR))
    if asked == "auto":
        return "gpu:0" if seen else "cpu"
    if (number := int(asked.partition(":")[2] or 0)) >= seen:
        raise DataError(
            f'device={asked!r} was given, but TensorFlow sees {seen} GPU(s), numbered from 0. Give device="auto", '
            'or install "tensorflow[and-cuda]" and check CUDA_VISIBLE_DEVICES.'
        )
    return f"gpu:{number}"


@lru_cache(maxsize=KEPT_LOOPS)
def _shelf(
    architecture: Architecture, name: str, device: str, shapes: tuple[Any, ...]
) -> list[Callable[..., Any]]:
    """The place for one loop, which is empty until a fit compiles it."""
    return []


class Trainer:
    """One fit's rows and optimiser state. Batches are steps × members × rows of ``table``.

    On a GPU they stay there between calls, and only the batches' row numbers and the losses cross over. A session
    would copy the table at every call.
    """

    def __init__(
        self,
        architecture: Architecture,
        start: Floats,
        table: dict[str, Any],
        plan: dict[str, Any],
        device: str,
    ) -> None:
        if os.getpid() != _PROCESS:
            raise UnsupportedError(
                "nmtlr cannot train in a process that was forked after a fit, as TensorFlow would hang. "
                'Start the workers with multiprocessing.get_context("spawn"), or use threads.'
            )
        if keras.backend.backend() != "tensorflow":
            raise UnsupportedError(
                f"nmtlr trains with TensorFlow, but Keras's back end is {keras.backend.backend()!r}. "
                "Set KERAS_BACKEND=tensorflow before Python starts."
            )
        rest = np.zeros_like(start)
        state = {"parameters": start, "average": start, "first": rest, "second": rest, "steps": 0.0}
        self.architecture, self.on_cpu = architecture, device == "cpu"
        self.device = "CPU:0" if self.on_cpu else device.replace("gpu", _ACCELERATOR)
        with tf.device(self.device):
            self.table, self.plan, self.state = tf.nest.map_structure(self._placed, (table, plan, state))

    @property
    def average(self) -> Any:
        """The running average of the parameters, members × parameters, on the device."""
        return self.state["average"]

    def train(self, batches: Ints, rates: Floats) -> float:
        """Take a step on each batch at each parameter's learning rate, and give their summed loss."""
        total, rates = 0.0, rates.astype(np.float32)
        for rows, count in _calls(batches):
            loss, self.state = self._run("train", self.state, self.table, rows, count, self.plan, rates)
            total += float(loss)
        return total

    def assess(self, parameters: Any, batches: Ints) -> float:
        """The batches' summed loss under ``parameters``, without dropout."""
        return sum(float(self._run("assess", parameters, self.table, *call)) for call in _calls(batches))

    def _run(self, name: str, *arguments: Any) -> Any:
        shapes = tuple(tuple(part.shape) for part in tf.nest.flatten(arguments))
        shelf = _shelf(self.architecture, name, "cpu" if self.on_cpu else self.device, shapes)
        if not shelf:
            with tf.device(self.device):
                loop = getattr(Ensemble(self.architecture), name)
            shelf.append(Compiled(loop, arguments) if self.on_cpu else _on_device(loop, self.device))
        return shelf[0](*arguments)

    def _placed(self, values: Any) -> Any:
        """In single precision and in the device's memory, where a session reads an array without copying it."""
        tensor = tf.constant(np.asarray(values, np.float32))
        return np.asarray(memoryview(tensor)) if self.on_cpu else tf.identity(tensor)


def _calls(batches: Ints) -> Iterator[tuple[Any, Any]]:
    """The batches in parts of one shape, with the number in each that are real."""
    for first in range(0, len(batches), CALL_STEPS):
        part = batches[first : first + CALL_STEPS]
        padded = np.zeros((CALL_STEPS, *batches.shape[1:]), np.int32)
        padded[: len(part)] = part
        yield padded, np.int32(len(part))
