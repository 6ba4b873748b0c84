"""Default MTLR's error in predicted survival beside Cox's, on data with a known truth.

Run ``python -m validation.studies.mtlr_accuracy``.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import survform as sf
from survform.results.report.summary import Table


@dataclass(frozen=True)
class Setting:
    """Weibull hazards on independent normal columns, whose log hazard ratio has the deviation ``effect``.

    With ``crossing``, the shape is higher where the first column is positive. ``periods`` rounds the times up.
    """

    rows: int
    columns: int
    events: float
    periods: int = 0
    late: bool = False
    crossing: bool = False
    effect: float = 0.8

    def __str__(self):
        extras = [f"{self.periods} distinct times"] * bool(self.periods) + ["late entry"] * self.late
        extras += [f"effect {self.effect:g}"] * (self.effect != 0.8)
        return ", ".join([f"{self.rows:,} × {self.columns}", f"{self.events:.0%} events", *extras])

    def shape(self, x):
        return np.exp(0.5 * np.sign(x[:, 0])) if self.crossing else np.full(len(x), 1.3)

    def draw(self, seed):
        """The formula and the data; and new rows, times and the true survival of those rows at those times."""
        rng = np.random.default_rng(seed)
        beta = rng.normal(size=self.columns)
        beta *= self.effect / np.linalg.norm(beta)

        def people(n):
            x = rng.normal(size=(n, self.columns))
            return (
                x,
                (rng.exponential(size=n) / np.exp(x @ beta)) ** (1 / self.shape(x)),
                rng.uniform(0.2, 1, n),
            )

        _, failure, followed = people(20_000)
        end = np.quantile(failure / followed, self.events)
        x, failure, followed = people(self.rows * (3 if self.late else 1))
        if self.periods:
            failure = np.ceil(failure / end * self.periods) / self.periods * end
            followed = np.ceil(followed * self.periods) / self.periods
        data = _frame(x).assign(time=np.minimum(failure, followed * end), event=failure <= followed * end)
        if self.late:
            data["entry"] = rng.uniform(-0.15, 0.5, len(data)).clip(0) * end
            data = data[data.entry < data.time].head(self.rows)
        new = rng.normal(size=(1000, self.columns))
        times = np.quantile(data.time[data.event], np.linspace(0.1, 0.9, 9), method="lower")
        truth = np.exp(-np.exp(new @ beta)[:, None] * times ** self.shape(new)[:, None])
        return f"Surv({'entry, ' * self.late}time, event) ~ .", data, _frame(new), times, truth


def _frame(x):
    return pd.DataFrame(x).add_prefix("x")


def errors(setting, seeds, *fitters):
    """Each fitter's mean absolute error, over the data sets of ``seeds``."""
    found = []
    for seed in seeds:
        formula, data, new, times, truth = setting.draw(seed)
        curves = (fitter(formula, data).predict_survival(new, times).to_numpy() for fitter in fitters)
        found.append([np.abs(curve - truth).mean() for curve in curves])
    return np.mean(found, axis=0)


def preset_r(formula, data):
    return sf.mtlr(formula, data, preset="r")


GROUPS = {
    "A few hundred rows": [
        Setting(200, 5, 0.5),
        Setting(200, 5, 0.8),
        Setting(300, 20, 0.3),
        Setting(400, 50, 0.6),
        Setting(300, 5, 0.5, periods=6),
        Setting(300, 5, 0.5, late=True),
    ],
    "Rare events": [
        Setting(2000, 5, 0.05),
        Setting(20_000, 20, 0.02, periods=12),
        Setting(20_000, 5, 0.02, late=True),
        Setting(50_000, 5, 0.01),
        Setting(200_000, 5, 0.01),
        Setting(200_000, 50, 0.01),
    ],
    "Thousands of rows, common events": [
        Setting(2000, 5, 0.5),
        Setting(2000, 5, 0.8),
        Setting(2000, 50, 0.6),
        Setting(2000, 5, 0.5, late=True),
        Setting(5000, 5, 0.5, periods=6),
        Setting(20_000, 20, 0.3),
        Setting(20_000, 50, 0.8),
    ],
    "Very many events for each column": [
        Setting(20_000, 5, 0.5, periods=6),
        Setting(20_000, 5, 0.8),
        Setting(20_000, 5, 0.8, effect=0.4),
        Setting(200_000, 5, 0.5),
    ],
    "Crossing hazards": [
        Setting(300, 5, 0.7, crossing=True),
        Setting(2000, 5, 0.7, crossing=True),
        Setting(2000, 5, 0.7, periods=6, crossing=True),
        Setting(2000, 5, 0.7, late=True, crossing=True),
        Setting(20_000, 50, 0.5, crossing=True),
        Setting(200_000, 5, 0.8, crossing=True),
    ],
}


def row(setting):
    seeds = range(1000, 1000 + int(np.clip(200_000 // setting.rows, 10, 200)))
    cox, default, theirs = errors(setting, seeds, sf.coxph, sf.mtlr, preset_r)
    # With so many rows, all that is left is the error of the model's form.
    (floor,) = errors(replace(setting, rows=1_000_000, columns=5), seeds[:1], sf.mtlr)
    ratios = (f"{error / cox:.2f}" for error in (default, theirs, floor))
    return [f"{cox:.4f}", f"{default:.4f}", *ratios]


if __name__ == "__main__":
    for title, settings in GROUPS.items():
        columns = ["Cox", "MTLR", "MTLR / Cox", 'preset="r" / Cox', "form / Cox"]
        table = pd.DataFrame({str(setting): row(setting) for setting in settings}, columns).T
        print(f"## {title}\n\n{Table.from_frame(table).as_markdown()}\n", flush=True)
