import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from survform.formula import fix_levels, group_frame, matrix_frame
from survform.formula.design.serialize import design_state, restore_design

each_engine = pytest.mark.parametrize("engine", ["formulaic", "patsy"])
LIBRARY = {"formulaic": formulaic.model_matrix, "patsy": patsy.dmatrix}
STATEFUL = "center(age) + bs(age, df=4) + cr(age, df=3):sex + arm * C(sex) + np.log(age) + I(age > 60)"


def doubled(x):
    return 2 * x


@each_engine
def test_the_matrix_is_the_library_s_own(frame_of, lung, engine):
    lung["arm"] = lung["arm"].astype(object)
    frame = frame_of(f"strata(ecog) + {STATEFUL} + offset(log(age)) + cluster(inst)", lung, engine=engine)
    assert frame.n_dropped == 2
    assert_allclose(
        frame.exog.dense(), np.asarray(LIBRARY[engine](STATEFUL, lung))[frame.rows, 1:], atol=1e-12
    )
    assert_allclose(frame.offset, np.log(lung["age"].iloc[frame.rows]))
    assert frame.design.strata_names[0] == "ecog=0"
    assert len(frame.design.terms["bs(age, df=4)"]) == 4
    assert frame.design.variables[-1] == "ecog"


@each_engine
def test_a_fit_equals_that_of_the_r_engine(lung, engine):
    ours = sf.coxph("Surv(time, status) ~ age + factor(sex) + ecog", lung)
    theirs = sf.coxph("Surv(time, status) ~ age + C(sex) + ecog - 1", lung, engine=engine)
    assert_allclose(theirs.params[["age", "C(sex)[T.2]", "ecog"]], ours.params, rtol=1e-9)
    assert_allclose(theirs.predict_survival(lung, [200]), ours.predict_survival(lung, [200]), rtol=1e-9)


@each_engine
def test_a_centre_comes_from_all_rows_that_have_the_column(frame_of, lung, engine):
    frame = frame_of("center(age) + center(calories)", lung, engine=engine, subset="sex == 1")
    expected = (lung[["age", "calories"]] - lung[["age", "calories"]].mean()).iloc[frame.rows]
    assert_allclose(frame.exog.dense(), expected)


@each_engine
def test_duplicate_labels_and_nullable_columns_change_nothing(frame_of, lung, engine):
    right = "arm + I(ecog > 1) + calories"
    plain = frame_of(right, lung, engine=engine)
    awkward = frame_of(right, lung.convert_dtypes().set_axis([7] * len(lung)), engine=engine)
    assert_array_equal(plain.rows, np.flatnonzero(lung[["ecog", "calories"]].notna().all(axis=1)))
    assert_array_equal(awkward.exog.dense(), plain.exog.dense())


@each_engine
def test_an_incomplete_row_is_nan_in_place(frame_of, lung, engine):
    design = frame_of("arm + calories", lung, engine=engine).design
    new = design.transform(lung.head(4).assign(arm=["active", None, "active", "placebo"]))
    assert new.complete.tolist() == [True, False, False, True]
    assert_array_equal(new.exog[3], [0, 1, 1150])
    assert not design.transform(lung.iloc[[2]]).complete.any()


@each_engine
@pytest.mark.parametrize("right", ["arm", "C(arm)", "C(sex)", "C(age // 30)"])
def test_an_unseen_level_is_refused(frame_of, lung, engine, right):
    design = frame_of(right, lung, engine=engine).design
    with pytest.raises(sf.DataError, match="level"):
        design.transform({"arm": ["other"], "sex": [3], "age": [120]})


@each_engine
def test_saved_text_runs_only_when_trusted(lung, engine, tmp_path):
    terms = STATEFUL if engine == "formulaic" else "arm * C(sex, Sum) + np.log(age) + I(age > 60)"
    formula = f"Surv(time, status) ~ {terms} + doubled(ecog)"
    fit = sf.coxph(formula, lung, engine=engine, context={"doubled": doubled})
    fit.save(tmp_path / "model")
    with pytest.raises(sf.DataError, match="trusted=True"):
        sf.load(tmp_path / "model", context={"doubled": doubled})
    with pytest.raises(sf.DataError, match="'doubled'"):
        sf.load(tmp_path / "model", trusted=True)
    expected = fit._design.transform(lung).exog[:3]
    loaded = sf.load(tmp_path / "model", context={"doubled": doubled}, trusted=True)
    for design in (loaded._design, pickle.loads(pickle.dumps(fit._design))):
        assert_allclose(design.transform(lung.head(3)).exog, expected, atol=1e-12)


@pytest.mark.parametrize("term", ["center(age)", "np.exp(standardize(age))", "bs(age, df=4)"])
def test_what_patsy_learns_is_private_so_it_is_not_saved(lung, term, tmp_path):
    fit = sf.coxph(f"Surv(time, status) ~ sex + {term}", lung, engine="patsy")
    with pytest.raises(sf.UnsupportedError, match=r'cannot be saved.*engine="formulaic"'):
        fit.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new"), [('"center"', '"centre"'), ('"dict": [["center(age)"', '"dict": [["c"')]
)
def test_a_formulaic_that_names_its_state_differently_does_not_learn_from_new_rows(frame_of, lung, old, new):
    state = design_state(frame_of("center(age)", lung, engine="formulaic").design)
    learned = json.dumps(state["block"]["learned"])
    assert old in learned
    state["block"]["learned"] = json.loads(learned.replace(old, new, 1))
    with pytest.raises(sf.DataError, match="release of formulaic"):
        restore_design(state, trusted=True).transform(lung.head())


@each_engine
def test_relabelling_the_engine_does_not_run_the_text(frame_of, lung, engine):
    calls = []
    context = {"spy": lambda x: calls.append(1) or x}
    state = design_state(frame_of("spy(age)", lung, engine=engine, context=context).design)
    calls.clear()
    with pytest.raises(sf.DataError):
        restore_design(state | {"engine": "r"}, context)
    assert not calls


@each_engine
def test_a_term_that_depends_on_other_rows_cannot_predict(frame_of, lung, engine):
    design = frame_of("I(age - age.mean())", lung, engine=engine).design
    with pytest.raises(sf.UnsupportedError, match="other rows"):
        design.transform(lung.head())


@each_engine
@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("agee", "Did you mean 'age'"),
        ("age:strata(sex)", "stand alone"),
        ("age +", "could not evaluate"),
        ("nothing(age)", "nothing"),
        ("words", "numbers read as text"),
    ],
)
def test_errors_are_ours(frame_of, lung, engine, right, message):
    with pytest.raises(sf.SurvformError, match=message):
        frame_of(right, lung.assign(words=lung["age"].astype(str) + ",5"), engine=engine)


@each_engine
def test_groups_and_fixed_levels(frame_of, lung, engine):
    frame = group_frame(
        "Surv(time, status) ~ sex + C(age > 60)", lung, model="m", supports={"right"}, engine=engine
    )
    assert_array_equal(frame.groups, 2 * (lung["sex"] - 1) + (lung["age"] > 60))
    fixed = fix_levels("Surv(time, status) ~ C(ecog) + arm", lung, engine=engine)
    design = frame_of(fixed, lung[(lung["ecog"] < 3) & (lung["arm"] != "active")], engine=engine).design
    assert_array_equal(design.transform({"ecog": [3], "arm": ["active"]}).exog, [[0, 0, 1, 1, 0]])


def test_formulaic_s_dot_and_backticks(frame_of, lung):
    data = lung[["time", "status", "age", "wt.loss"]]
    assert frame_of(".", data, engine="formulaic").design.column_names == ("age", "wt.loss")
    assert_allclose(
        frame_of("center(`wt.loss`)", data, engine="formulaic").exog.column(0).mean(), 0, atol=1e-12
    )


@each_engine
def test_a_library_s_matrix_keeps_its_terms_and_loses_its_intercept(lung, engine):
    matrix = LIBRARY[engine]("C(arm) + age", lung.astype({"arm": object}))
    y = sf.Surv(lung["time"], lung["status"])
    fit = sf.CoxPH(y, matrix).fit()
    assert fit._design.terms == {"C(arm)": (0, 1), "age": (2,)}
    assert fit.llf == pytest.approx(sf.coxph("Surv(time, status) ~ arm + age", lung).llf)
    expected = np.asarray(matrix)[:, 1:]
    for new in (matrix, np.asarray(matrix), expected):
        assert_array_equal(fit._design.transform(new).exog, expected)
    with_intercept = matrix_frame(y, matrix, model="m", supports={"right"}, intercept=True)
    assert_array_equal(with_intercept.exog.dense(), np.asarray(matrix))


def test_a_plain_matrix_is_matched_by_name_or_position(lung):
    y, options = sf.Surv(lung["time"], lung["status"]), {"model": "m", "supports": {"right", "strata"}}
    named = restore_design(design_state(matrix_frame(y, lung[["age", "ecog"]], **options).design))
    assert_array_equal(named.transform(lung[["ecog", "sex", "age"]].head(1)).exog, [[74, 1]])
    assert_array_equal(named.transform([74, 1]).exog, [[74, 1]])
    with pytest.raises(sf.DataError, match="no column 'ecog'"):
        named.transform(lung[["age", "sex"]])
    with pytest.raises(sf.DataError, match="3 column"):
        named.transform(np.ones((2, 3)))
    stratified = matrix_frame(y, lung["age"].to_numpy(), strata=lung["sex"], **options).design
    assert stratified.transform(pd.DataFrame({"x1": [50], "strata": [2]})).strata.tolist() == [1]
    with pytest.raises(sf.DataError, match="column 'strata'"):
        stratified.transform(np.ones((2, 1)))
    with pytest.raises(sf.DataError, match="228 rows"):
        matrix_frame(y, np.ones((3, 1)), **options)


@each_engine
def test_treatment_coded_factors_report_their_levels(frame_of, lung, engine):
    frame = frame_of("arm + C(sex, Sum) + calories", lung, engine=engine)
    design = restore_design(design_state(frame.design), trusted=True)
    assert design.references == {"arm": "Treated"}
    assert_array_equal(np.array(design.levels["arm"])[frame.level_codes["arm"]], lung["arm"][frame.index])
