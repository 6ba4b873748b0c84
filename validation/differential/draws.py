"""Seeded data sets that are awkward in several ways at once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

CHANCES = {
    "tiny": 0.2,
    "tied": 0.5,
    "separated": 0.12,
    "badly scaled": 0.25,
    "many strata": 0.15,
    "late entry": 0.35,
    "weights": 0.35,
    "missing": 0.3,
}

SIDES = [
    "x",
    "z",
    "x + z",
    "x * z",
    "x + g",
    "g + log(u)",
    "x + z + u + g",
    "g * z",
    "g / u",
    "ns(u, 2) + z",
    "poly(u, 2) + x",
    "I(u > 1) + x",
    "ordered(g) + scale(u)",
    "x + u + I(2 * u)",
]

#: From this seed on, a data set is large enough to reach the blocks, the threads and the pilot fits unaided.
LARGE = 1_000_000
#: Where these part us from R, the definition must judge, and it takes rows × events.
_SMALL_ONLY = ("tiny", "separated", "badly scaled")


class Draw:
    """One data set, and the random source for the choices that go with it.

    Times are whole multiples of ``unit``, so no two are close enough for R to merge them.
    """

    def __init__(
        self,
        seed: int,
        without: Sequence[str] = (),
        rows: tuple[int, int] = (20, 120),
        many: tuple[int, int] = (90_000, 110_000),
    ) -> None:
        self.random, self.large = np.random.default_rng(seed), seed >= LARGE
        if self.large:
            without, rows = (*without, *_SMALL_ONLY), many
        self.features = [
            name for name, chance in CHANCES.items() if self.flip(chance) and name not in without
        ]
        self.n = int(self.random.integers(*((4, 13) if "tiny" in self.features else rows)))
        self.unit = 10.0 ** self.random.integers(-3, 6) if "badly scaled" in self.features else 1.0
        data = self._covariates()
        data = data.assign(**self._response(data))
        if "badly scaled" in self.features:
            data["x"] = (data.x + self.pick([0, 10, 1000])) * 10.0 ** self.random.integers(-6, 7)
        if "missing" in self.features:
            for name in self.random.choice(["x", "z", "g", "s", "w", "time", "event"], 3, replace=False):
                data[name] = data[name].mask(self.random.random(self.n) < 0.08)
        self.data = data
        self.late = "late entry" in self.features
        self.response = "Surv(entry, time, event)" if self.late else "Surv(time, event)"
        self.weights = {"weights": "w"} if "weights" in self.features else {}

    def flip(self, chance: float) -> bool:
        """True with this chance."""
        return bool(self.random.random() < chance)

    def pick(self, choices: Sequence):
        """One of the choices."""
        return choices[self.random.integers(len(choices))]

    def side(self) -> str:
        """The terms of a regression."""
        if self.large:
            return self.pick(["x + z + u + g", "g * z", "x * z + log(u) + g"])
        return self.pick(SIDES[:3] if "tiny" in self.features else SIDES)

    def strata(self, chance: float = 0.3) -> str:
        """A strata() term, or nothing."""
        return " + strata(s)" if self.flip(chance) or "many strata" in self.features else ""

    def times(self) -> np.ndarray:
        """Observed times and times between them, within follow-up."""
        observed = np.quantile(self.data.time.dropna(), [0.2, 0.4, 0.6], method="lower")
        return np.unique(observed + self.unit * np.array([0, -0.25, 0]))

    def _covariates(self) -> pd.DataFrame:
        random, n = self.random, self.n
        whole = self.flip(0.4)
        return pd.DataFrame(
            {
                "x": random.normal(size=n).round(self.pick([1, 6])),
                "u": random.lognormal(size=n).round(5),
                "z": random.permutation(np.arange(n) % 2),
                "g": random.permutation(np.resize(["b", "C", "a"], n)),
                "s": random.integers(np.clip(n // 4, 2, 40) if "many strata" in self.features else 2, size=n),
                "k": random.integers(max(n // 2, 3), size=n),
                "o": random.normal(0, 0.5, n).round(3),
                "w": random.integers(1, 5, n) if whole else random.lognormal(0, 0.7, n).round(3),
            }
        )

    def _response(self, data: pd.DataFrame) -> dict[str, np.ndarray]:
        random, n = self.random, self.n
        effect = self.pick([4, 8, 20]) if "separated" in self.features else random.normal(0, 0.6)
        order = np.argsort(
            np.log(random.exponential(size=n)) - effect * data.x.to_numpy() - 0.4 * data.z.to_numpy()
        )
        ticks = np.empty(n)
        steps = random.integers(1, self.pick([4, 8, 16]), n) if "tied" in self.features else None
        ticks[order] = np.cumsum(random.integers(1, 20, n)) if steps is None else np.sort(steps)
        event = random.random(n) < self.pick([0.4, 0.7, 0.9, 1])
        event[order[0]] = True
        entry = np.floor(ticks * random.random(n) * (random.random(n) < 0.7))
        return {"entry": entry * self.unit, "time": ticks * self.unit, "event": event.astype(int)}
