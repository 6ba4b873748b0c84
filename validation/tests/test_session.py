"""Threads, R's options and the locale change no verdict, and are left as they were."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from rpy2 import robjects
from rpy2.robjects import pandas2ri

import survform as sf

LUNG = sf.datasets.load("lung")
FORMULA = "Surv(time, status) ~ age + sex"


def run(script, **environment):
    """In a new process, since a fault here crashes Python, and R reads its locale only as it starts."""
    start = f"import survform as sf; lung = sf.datasets.load('lung'); formula = {FORMULA!r}\n"
    done = subprocess.run(
        [sys.executable, "-c", start + script], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_four_threads_check_at_once():
    run("""
from concurrent.futures import ThreadPoolExecutor
fits = [sf.coxph(formula, lung), sf.survreg(formula, lung), sf.survfit("Surv(time, status) ~ sex", lung)]
with ThreadPoolExecutor(4) as pool:
    assert all(pool.map(lambda fit: sf.crosscheck(fit, lung).ok, fits * 8))
    made = list(pool.map(lambda fit: sf.to_r(fit, lung), fits * 4))
assert [fit.rclass[0] for fit in made] == ["coxph", "survreg", "survfit"] * 4
""")


@pytest.mark.parametrize(
    "option",
    ["scipen = 999", "scipen = -9", "OutDec = ','", "digits = 2", "warn = 2", "na.action = 'na.fail'"],
)
def test_options_change_no_verdict_and_are_put_back(option):
    dose = np.resize([1e-5, 0.5, 1e5], len(LUNG))
    data = LUNG.assign(dose=dose, grade=pd.Categorical(np.resize([0.5, 1e5], len(LUNG))))
    fit = sf.coxph(
        "Surv(time, status) ~ factor(dose) + grade + cut(age, c(0, 60.5, 1e5)) + I(wt.loss * 1e-5)", data
    )
    before = robjects.r(f"(options({option}))")
    try:
        chosen = robjects.r("options")(*before.names)
        check = sf.crosscheck(fit, data)
        assert robjects.r("identical")(robjects.r("options")(*before.names), chosen)[0]
    finally:
        robjects.r("options")(before)
    assert check.ok, check


def test_the_c_locale_changes_no_verdict_and_keeps_its_collation():
    run(
        r"""
import numpy as np
from rpy2 import robjects
lung["arm"] = np.resize(["Treated", "placebo", "\u00e9l\u00e8ve", "active"], len(lung))
lung["\u00e2ge"] = lung["age"]
for right in ["arm + \u00e2ge", "I(arm == '\u00e9l\u00e8ve') + strata(sex)"]:
    check = sf.crosscheck(sf.coxph(f"Surv(time, status) ~ {right}", lung), lung)
    assert check.ok, ascii(check.notes)
assert list(robjects.r("sort(c('a', 'B'))")) == ["B", "a"]
assert robjects.r("Sys.getlocale('LC_CTYPE')")[0] == "C"
""",
        LC_ALL="C",
    )


def test_to_r_gives_rs_object_in_a_thread_and_under_any_converter():
    fit = sf.coxph(FORMULA, LUNG)
    with ThreadPoolExecutor(1) as pool:
        made = [pool.submit(sf.to_r, fit, LUNG).result()]
    with (robjects.default_converter + pandas2ri.converter).context() as converter:
        made.append(sf.to_r(fit, LUNG))
        assert sf.crosscheck(fit, LUNG).ok
        assert robjects.conversion.get_conversion() is converter
    for in_r in made:
        assert list(robjects.r("stats::coef")(in_r)) == pytest.approx(fit.params.tolist())
