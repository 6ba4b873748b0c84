"""What users of statsmodels expect of any regression, checked on every family, fitted and loaded."""

import csv
import io
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.iolib.summary2 import summary_col

import survform as sf

LUNG = sf.datasets.load("lung").assign(
    cause=lambda d: (d.status == 2) * (1 + d.index % 2), count=lambda d: 1 + d.index % 3, id=lambda d: d.index
)
FORMULA = "Surv(time, status) ~ age + sex"
#: Each family's fit, its parameters (None where they are an effective number) and its `cov_type`.
FAMILIES = {
    "coxph": (lambda: sf.coxph(FORMULA, LUNG), 2, "nonrobust"),
    "crr": (lambda: sf.crr("Surv(time, cause, censored = 0) ~ age + sex", LUNG), 2, "HC0"),
    "survreg": (lambda: sf.survreg(FORMULA, LUNG), 4, "nonrobust"),
    "mtlr": (lambda: sf.mtlr(FORMULA, LUNG), None, "HC0"),
    "msm": (
        lambda: sf.msm(
            "Surv(start, time, status * (status > 1)) ~ alive",
            LUNG.assign(start=0, alive=1),
            qmatrix=[[0, 0.002], [0, 0]],
            covariates="~ age + sex",
        ),
        3,
        "nonrobust",
    ),
}
CASES = [(name, loaded) for name in FAMILIES for loaded in (False, True) if not (loaded and name == "msm")]


@pytest.fixture(scope="module")
def fit_of(tmp_path_factory):
    @cache
    def fit_of(name, loaded):
        if not loaded:
            return FAMILIES[name][0]()
        fit_of(name, False).save(path := tmp_path_factory.mktemp("fits") / name)
        return sf.load(path)

    return fit_of


def estimates(fit):
    return fit.effect_estimates() if hasattr(fit, "effect_estimates") else fit


@pytest.mark.filterwarnings("ignore:The AIC assumes")
@pytest.mark.parametrize(("name", "loaded"), CASES)
def test_every_regression_has_the_habits(fit_of, name, loaded):
    fit, (_, df, cov_type) = fit_of(name, loaded), FAMILIES[name]
    if df is None:
        assert 2 < fit.df_model < fit.params.size
        assert fit.df_model == pytest.approx(fit_of(name, False).df_model, rel=0.02)
    df = df or fit.df_model
    assert (fit.df_model, fit.df_resid, fit.cov_type) == (df, len(LUNG) - df, cov_type)
    assert fit.aic == pytest.approx(2 * df - 2 * fit.llf)
    params, bse = estimates(fit).params.to_numpy(), estimates(fit).bse.to_numpy()
    assert fit.conf_int(0.1)[0].tolist() == pytest.approx(params - 1.644854 * bse, rel=1e-5)
    assert fit.conf_int()[1].tolist() == pytest.approx(params + 1.959964 * bse, rel=1e-5)
    assert fit.model.endog_names.startswith("Surv(")
    if not loaded and name != "msm":
        assert np.asarray(fit.model.exog)[:, -2:] == pytest.approx(LUNG[["age", "sex"]].to_numpy())

    summary = fit.summary()
    assert summary.tables[0].data[0][0] == "Formula:"
    assert name == "msm" or [row[0] for row in summary.tables[1].data] == ["", "age", "sex"]
    written = list(csv.reader(io.StringIO(summary.as_csv())))
    for table in summary.tables:
        assert table.as_text() in summary.as_text()
        assert table.as_html() in summary.as_html()
        assert table.as_csv() in summary.as_csv()
    assert all(row in written for row in summary.tables[1].data)


@pytest.mark.parametrize("loaded", [False, True])
def test_summary_col_sets_the_families_side_by_side(fit_of, loaded):
    fits = {name: estimates(fit_of(name, loaded and name != "msm")) for name in FAMILIES}
    table = summary_col(list(fits.values()), model_names=list(fits)).tables[0]
    for name, fit in fits.items():
        for label, value in fit.params.items():
            row = table.index.get_loc(label)
            assert table[name].iloc[row : row + 2].tolist() == [f"{value:.4f}", f"({fit.bse[label]:.4f})"]


def test_summary_col_says_what_it_takes_of_an_mtlr_fit(fit_of):
    with pytest.raises(sf.UnsupportedError, match="effect_estimates"):
        summary_col([fit_of("mtlr", False)])
    one_time = fit_of("mtlr", False).effect_estimates(365)
    table = summary_col([fit_of("coxph", False), one_time]).tables[0]
    assert table.index.tolist() == ["age", "", "sex", ""]
    assert table.loc["sex"].iloc[1] == f"{one_time.params['sex']:.4f}"


@pytest.mark.parametrize("name", ["df_model", "df_resid", "aic", "cov_type"])
def test_a_network_refuses_what_it_has_not(name):
    fit = sf.load(Path(__file__).parents[1] / "saved" / "format-2" / "nmtlr.survform")
    assert fit.summary().tables[0].as_csv().startswith("Formula:,")
    with pytest.raises(sf.UnsupportedError, match="A network has no"):
        getattr(fit, name)


def test_a_loaded_model_has_names_but_no_rows(fit_of):
    model = fit_of("survreg", True).model
    assert model.exog_names == fit_of("survreg", False).model.exog_names
    with pytest.raises(sf.UnsupportedError, match="needs the training rows"):
        _ = model.exog


@pytest.mark.parametrize(
    ("term", "options", "cov_type"),
    [
        ("", {"robust": True}, "HC0"),
        ("", {"weights": "count"}, "nonrobust"),
        ("", {"weights": "count / 7"}, "HC0"),
        ("", {"cluster": "id %/% 4"}, "cluster"),
        (" + cluster(id %/% 4)", {}, "cluster"),
        ("", {"cluster": "id %% 5"}, "cluster-jk"),
    ],
)
def test_cov_type_names_the_variance(term, options, cov_type):
    assert sf.coxph(FORMULA + term, LUNG, **options).cov_type == cov_type


def test_df_resid_counts_frequency_weights():
    assert sf.survreg(FORMULA, LUNG, weights="count").df_resid == LUNG["count"].sum() - 4


def test_a_spreadsheet_reads_names_as_text_and_numbers_as_numbers():
    levels = ["0", "=1+1", "+A1", "-A1", "@A1", " =2", "\t=3", 'a,"b"\n=4']
    data = LUNG.assign(**{"=g": pd.Categorical(np.resize(levels, len(LUNG)), levels)})
    fit = sf.coxph("Surv(time, status) ~ sex + `=g`", data)
    for printed in (fit.summary(), fit.table()):
        cells = [cell for row in csv.reader(io.StringIO(printed.as_csv())) for cell in row]
        assert sum(cell.startswith("'") for cell in cells) >= 7
        assert np.isfinite([float(cell) for cell in cells if cell.strip().startswith(tuple("=+-@"))]).all()
    read = pd.read_csv(io.StringIO(fit.summary().tables[1].as_csv()), index_col=0)
    assert read["coef"].tolist() == pytest.approx(fit.params.tolist(), rel=1e-3)
