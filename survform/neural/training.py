"""The course of training: a linear start, then epochs until the validation loss stops falling."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..errors import DataError
from ..numerics.arrays.blocks import meanwhile, progress
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.folds import hold_out
from .layout import TrainingRows, in_batches, line_up, make_table, pack, padded, unpack
from .network import Architecture, Network
from .options import NeuralOptions

#: Adam's learning rates for the interval biases and the linear path, as multiples of the layers'.
_BIAS_RATE, _LINEAR_RATE = 0.3, 3.0
#: The multiplications in one forward pass over the rows from which a GPU should repay its start and its latency.
_GPU_WORK = 4e9
#: Steps in which only the biases and the linear path move.
_LINEAR_STEPS = 30
#: A fall in the mean loss that counts as progress.
_PROGRESS = 5e-4
#: The default length of training, as the longer of so many epochs and so many steps. It is short when no
#: validation rows watch the hidden layers overfit.
_MOST_EPOCHS, _UNWATCHED_EPOCHS = (100, 2000), (10, 50)


@dataclass(frozen=True)
class History:
    """The mean losses of each epoch, from the linear start at 0; ``validation`` is NaN without such rows."""

    training: Floats
    validation: Floats
    kept_epoch: int
    converged: bool


def validation_rows(
    event: Bools, groups: Ints | None, members: int, fraction: float, random: np.random.Generator
) -> Bools:
    """Members × rows. Members hold out different rows until too few are left, and then begin again."""
    held = np.zeros((members, len(event)), bool)
    unused, left = np.arange(len(event)), 1.0
    for member in held:
        if left < 0.999 * fraction or not len(unused):
            unused, left = np.arange(len(event)), 1.0
        among = None if groups is None else groups[unused]
        taken = hold_out(event[unused], min(fraction / left, 1.0), groups=among, seed=random)
        member[unused[taken]] = True
        unused, left = unused[~taken], left - fraction
    return held


def train(
    problem: TrainingRows, architecture: Architecture, options: NeuralOptions, random: np.random.Generator
) -> tuple[Network, History, NeuralOptions]:
    """Train all members at once, and keep the averaged parameters of the epoch that validates best.

    Without validation rows, the learning rates fall to zero over the epochs and the last is kept. The options
    come back with the batch size and the device that were used.
    """
    run = _Run(problem, architecture, options, random)
    validating = bool(problem.held.any())
    epochs = options.epochs or run.default_epochs(stops=validating)
    losses = [(np.nan, run.linear_start())]
    kept, kept_epoch, progressed = run.trainer.average, 0, 0
    at_start = meanwhile(partial(run.training_loss, kept)) if validating else None
    for epoch in progress(range(1, epochs + 1), "Training", epochs):
        losses.append(run.epoch(1.0 if validating else math.cos(math.pi / 2 * (epoch - 1) / epochs) ** 2))
        if not validating or losses[-1][1] < losses[kept_epoch][1]:
            kept, kept_epoch = run.trainer.average, epoch
        if losses[-1][1] < losses[progressed][1] - _PROGRESS:
            progressed = epoch
        if validating and epoch - progressed >= run.patience:
            break
    running, assessed = np.array(losses).T
    if at_start:
        running[0] = at_start()
        history = History(running, assessed, kept_epoch, len(losses) - 1 - progressed >= run.patience)
    else:
        settled = bool(abs(assessed[-1] - assessed[3 * epochs // 4]) < _PROGRESS)
        history = History(assessed, np.full(len(losses), np.nan), kept_epoch, settled)
    if not np.isfinite(kept := np.asarray(kept)).all():
        raise DataError(f"Training diverged at learning_rate={options.learning_rate:g}. Give a smaller one.")
    used = replace(options, batch_size=run.batch, device=run.device)
    return Network(architecture, unpack(kept, architecture), problem.basis), history, used


def default_members(subjects: float) -> int:
    """The size of the ensemble. With many subjects the members differ little, and fewer do as well."""
    return 5 if round(subjects) <= 5_000 else 2


def rows_in_batch(given: int | None, n_rows: int, rows_per_subject: float = 1) -> int:
    """The rows in each member's batch. By default those of 256 or 1,024 subjects, to the nearest power of two."""
    if given is not None:
        return min(given, 1 << n_rows.bit_length())
    subjects = 256 if round(n_rows / rows_per_subject) <= 50_000 else 1024
    return subjects << min(round(math.log2(rows_per_subject)), 5)


class _Run:
    """One fit's batches and learning rates. An epoch gives the running and the assessed mean loss."""

    def __init__(
        self,
        problem: TrainingRows,
        architecture: Architecture,
        options: NeuralOptions,
        random: np.random.Generator,
    ) -> None:
        from .compiled import Trainer, choose_device

        self.random, self.layered = random, bool(architecture.hidden)
        self.batch = rows_in_batch(options.batch_size, len(problem.weights), problem.rows_per_subject)
        work = len(problem.weights) * architecture.members * sum(architecture.sizes)
        self.device = choose_device(options.device, large=work >= _GPU_WORK)
        assessed = problem.held if problem.held.any() else ~problem.held
        self.places = line_up(~problem.held, self.batch)
        self.assessed = in_batches(line_up(assessed, self.batch), self.batch)
        self.steps = self.places.shape[1] // self.batch
        shares = problem.weights / problem.rows_per_subject
        member_weights = np.array([shares[~held].sum() for held in problem.held])
        self.weight, self.assessed_weight = member_weights.sum(), assessed.sum(axis=0) @ shares

        wide, depth = padded(architecture), len(architecture.hidden)
        dropout, l2 = options.dropout, options.l2 or 0.0
        # Adam moves every weight by about its rate, so many inputs together would overshoot.
        linear_rate = _LINEAR_RATE * min(4 / math.sqrt(wide.inputs), 1)
        layers = len(wide.sizes) - 2
        # Under late entry the model without covariates is a poor start for the biases, which must move far.
        bias_rate = _BIAS_RATE if depth and problem.coding.entry is None else _LINEAR_RATE
        self.rates = options.learning_rate * np.repeat([bias_rate, linear_rate] + [1] * layers, wide.sizes)
        self.linear_rates = self.rates * np.repeat([1, 1] + [0] * layers, wide.sizes)
        plan = {
            "scale": (self.steps / member_weights)[:, None],
            "ridge": np.repeat([0, l2, *[l2, 0] * depth, l2][: len(wide.sizes)], wide.sizes),
            "blend": 1 / max(15, self.steps / 2),
            # Rows land on new places in the batch every epoch, so one mask for each place is dropout enough.
            "kept": [
                (random.random((wide.members, self.batch, units), np.float32) >= dropout)
                / np.float32(1 - dropout)
                for units in wide.hidden
            ],
        }
        start = pack(_start(architecture, problem.probabilities, random), wide)
        self.trainer = Trainer(wide, start, make_table(problem, wide), plan, self.device)

    @property
    def patience(self) -> int:
        """Epochs without progress before training stops: about 80 steps."""
        return min(max(round(80 / self.steps), 2), 30)

    def default_epochs(self, stops: bool) -> int:
        """The most epochs to run, given whether training ``stops`` early."""
        epochs, steps = _UNWATCHED_EPOCHS if self.layered and not stops else _MOST_EPOCHS
        return max(epochs, steps // self.steps)

    def linear_start(self) -> float:
        """Fit the linear path while the last layer stays at zero, and give the assessed loss."""
        batches = np.concatenate([self._shuffled() for _ in range(-(-_LINEAR_STEPS // self.steps))])
        # A first call compiles its loop, which takes longer than most fits. So the two compile side by side.
        compiled = meanwhile(partial(self.trainer.assess, self.trainer.average, self.assessed[:1]))
        self.trainer.train(batches[:_LINEAR_STEPS], self.linear_rates)
        compiled()
        return self._assess()

    def training_loss(self, parameters: Floats) -> float:
        """The mean loss of the training rows under ``parameters``."""
        return self.trainer.assess(parameters, in_batches(self.places, self.batch)) / self.weight

    def epoch(self, pace: float) -> tuple[float, float]:
        """One pass over each member's training rows, with the learning rates multiplied by ``pace``."""
        return self.trainer.train(self._shuffled(), pace * self.rates) / self.weight, self._assess()

    def _assess(self) -> float:
        return self.trainer.assess(self.trainer.average, self.assessed) / self.assessed_weight

    def _shuffled(self) -> Ints:
        return in_batches(self.random.permuted(self.places, axis=1), self.batch)


def _start(architecture: Architecture, probabilities: Floats, random: np.random.Generator) -> list[Floats]:
    """The model without covariates: the linear path and the last layer are zero.

    Each first-layer unit leans on one input, with its bend at a random place, so the network finds smooth
    effects of single covariates before it finds interactions.
    """
    arrays: list[Floats] = [np.zeros((architecture.members, *shape)) for shape in architecture.shapes]
    arrays[0][:] = np.log(probabilities)
    for kernel in arrays[2:-1:2]:
        kernel[:] = random.normal(size=kernel.shape) / math.sqrt(max(kernel.shape[1], 1))
    if architecture.hidden and architecture.inputs:
        kernel, bias, units = arrays[2], arrays[3], np.arange(architecture.hidden[0])
        kernel *= 0.3
        for member in kernel:
            leading = np.resize(random.permutation(architecture.inputs), len(units))
            member[leading, units] += random.choice([-1.25, 1.25], len(units))
        bias[:] = random.uniform(-1.25, 1.25, bias.shape)
    return arrays
