"""Contrasts, nested fits and printed summaries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.results.report.summary import Summary, Table

VETERAN = sf.datasets.load("veteran")
LUNG = sf.datasets.load("lung")


def cox(side, data=VETERAN, **options):
    return sf.coxph(f"Surv(time, status) ~ {side}", data, **options)


def test_a_contrast_equals_the_coefficient_under_another_reference_level():
    fit, other = cox("karno + celltype"), cox("karno + relevel(celltype, 'adeno')")
    test, name = fit.t_test("celltypelarge - celltypeadeno"), other.params.index[-1]
    found = [test.effect[0], test.sd[0], float(test.pvalue)]
    assert_allclose(found, [other.params[name], other.bse[name], other.pvalues[name]], rtol=1e-7)


def test_constraints_take_names_as_r_writes_them():
    fit = cox("factor(trt) * log(karno) + I(age^2)")
    test = fit.t_test("factor(trt)2:log(karno) = 0, I(age^2), factor(trt)2 = 1")
    z = fit.tvalues
    assert_allclose(test.tvalue, [z.iloc[3], z.iloc[2], (fit.params.iloc[0] - 1) / fit.bse.iloc[0]])
    assert_allclose(fit.wald_test(np.eye(4)).statistic, fit.tests.loc["Wald", "chisq"])
    with pytest.raises(sf.DataError, match="named 'factor"):
        fit.t_test("trt = 0")


def test_term_tests_are_joint_wald_tests():
    fit = cox("karno + celltype + I(2 * karno)")
    joint, table = fit.wald_test("celltypesmallcell, celltypeadeno, celltypelarge"), fit.wald_test_terms()
    assert_allclose(table.loc["celltype"], [joint.statistic, 3, joint.pvalue])
    assert table["df"].tolist() == [1, 3, 0]
    with pytest.raises(sf.DataError, match="no finite estimate"):
        fit.t_test("I(2 * karno)")


def test_statsmodels_lays_our_fits_side_by_side():
    from statsmodels.iolib.summary2 import summary_col

    text = summary_col([cox("karno"), cox("karno + trt")], stars=True, info_dict={"N": lambda fit: fit.nobs})
    assert f"{cox('karno').params['karno']:.4f}***" in text.as_text() and "137" in text.as_text()


@pytest.mark.parametrize(
    ("fits", "message"),
    [
        (lambda: (cox("age", LUNG), cox("age + ph.ecog", LUNG)), r"different rows \(228 and 227\)"),
        (lambda: (cox("age", LUNG[1:]), cox("age + sex", LUNG[:-1])), "different rows"),
        (lambda: (cox("age"), cox("karno + trt")), "cannot express 'age'"),
        (lambda: (cox("age"), cox("age + karno + strata(trt)")), "strata differ"),
        (lambda: (cox("age"), cox("age + karno", ties="breslow")), "treat ties"),
        (lambda: (cox("age + offset(karno / 50)"), cox("age + trt")), "the offset"),
        (lambda: (cox("age", robust=True),), "robust variance"),
        (lambda: (cox("age"), sf.mtlr("Surv(time, status) ~ age", VETERAN)), "sf.compare"),
    ],
)
def test_likelihood_ratios_that_mean_nothing_are_refused(fits, message):
    with pytest.raises(sf.DataError, match=message):
        sf.anova(*fits())


def test_the_summary_says_what_was_fitted():
    text = str(cox("age + sex + ph.ecog", LUNG))
    for part in [
        "~ age + sex + ph.ecog",
        "227 used, 1 dropped",
        "164 (status == 2)",
        "hazard ratio",
        "0.5754",
    ]:
        assert part in text
    assert "30.50 on 3 df, p = 1.08e-06" in text and "0.637 (se 0.025)" in text


def test_users_text_stays_text():
    text = "<b>a_b & 5% |$x$| \\input{y}\nnext"
    summary = Summary(text, [(text, text)], [Table([text, "n"], [[text, "1"]], text)], notes=[text])
    assert "<b>" not in summary.as_html() and summary.as_html().count("&lt;b&gt;a_b &amp; 5%") == 7
    assert (
        summary.as_latex().count(r"a\_b \& 5\% \textbar{}\$x\$\textbar{} \textbackslash{}input\{y\} next")
        == 7
    )
    assert summary.as_markdown().count(r"&lt;b&gt;a\_b &amp; 5% \|\$x\$\| \\input{y} next") == 7
