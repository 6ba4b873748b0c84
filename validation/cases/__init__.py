"""Cases that are computed twice, by survform and by R. Each module here is a topic that exports ``CASES``.

::

    import survform as sf
    from validation.cases import Case

    def fit(d):
        cox = sf.coxph("Surv(time, status) ~ age", d)
        return {"coef": cox.params, "loglik": cox.llf, "martingale": cox.residuals("martingale")}

    CASES = [
        Case(
            name="lung by age",
            data={"d": sf.datasets.load("lung")},
            r='''fit <- coxph(Surv(time, status) ~ age, d, eps = 1e-12, toler.chol = 1e-13)
                 list(coef = coef(fit), loglik = fit$loglik[2], martingale = resid(fit))''',
            python=fit,
            tolerance="cox_fit",
            tolerances={"martingale": "derived"},
        )
    ]

``python -m validation.check [topic ...]`` compares with live R. ``python -m validation.record [topic ...]``
stores R's answers in ``tests/recorded/``, and ``pytest tests/test_recorded.py -k topic`` compares with those.

Both sides must give the same names, shapes, text, missing and infinite places, and numbers. A scalar is a
vector of one, and an R data frame is a matrix. Where R's value has names and ours is a pandas object, the
labels must agree too; ``unname()`` keeps them out of the recording. A frame's index is its row names in R.
R runs with en_US collation and its warnings muted. A Python warning fails the case.
"""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Case:
    """One computation, written in both languages.

    Attributes
    ----------
    name
        Distinct within the topic.
    data
        Frames, arrays, numbers or strings: variables to R, and keyword arguments to ``python``.
    r
        Code whose last value is a named list of vectors and arrays. survival and splines are attached.
    python
        Returns a dict with the same names.
    tolerance, tolerances
        The row of ``validation.tolerances.TOLERANCES`` for the case, and other rows for single quantities.
    packages
        More R packages to attach. Without MTLR or msm a live check uses the recording, and says so.
    files
        More frames: variable name to CSV file in the folder given as ``--data``. The case runs only with it.
    """

    name: str
    data: Mapping[str, Any]
    r: str
    python: Callable[..., Mapping[str, Any]]
    tolerance: str = "derived"
    tolerances: Mapping[str, str] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)


def topics() -> list[str]:
    """The names of all topics, without importing any."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_")


def cases(topic: str) -> list[Case]:
    """The cases of one topic."""
    found = list(importlib.import_module(f"{__name__}.{topic}").CASES)
    names = [case.name for case in found]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"Topic {topic} has several cases named {repeated}.")
    if not found:
        raise ValueError(f"Topic {topic} has no cases.")
    return found
