"""Saved models: the same answers after loading, files of every released format, and damaged files."""

import contextlib
import json
import pickle
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.results.saving import archive
from validation.saved_models import FITS, answers, data

RELEASED = sorted(Path(__file__).parents[2].glob("saved/format-*/*.survform"))
FORMULA = "Surv(time, status) ~ age + sex"
LUNG = sf.datasets.load("lung")


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_or_pickled_fit_is_the_fit(name, tmp_path):
    fit = FITS[name](data())
    fit.save(tmp_path / "model", exact=True)
    joblib.dump(fit, tmp_path / "dumped")
    loaded = sf.load(tmp_path / "model")
    loaded.save(tmp_path / "again", exact=True)
    copies = [loaded, sf.load(tmp_path / "again"), joblib.load(tmp_path / "dumped")]
    for copy in [*copies, pickle.loads(pickle.dumps(fit)), pickle.loads(pickle.dumps(loaded))]:
        assert type(copy) is type(fit) and str(copy) == str(fit)
        assert json.dumps(answers(copy)) == json.dumps(answers(fit))


def test_every_kind_has_a_file_of_the_current_format():
    assert {path.stem for path in RELEASED if path.parent.name == f"format-{archive.FORMAT}"} == set(FITS)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_format_open_whole(path):
    fit, expected = sf.load(path), json.loads(path.with_suffix(".json").read_text())
    found = answers(fit)
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-6, atol=1e-12, err_msg=name)
    assert fit._design.formula in str(fit)


def test_a_network_loads_and_predicts_without_tensorflow():
    script = (
        "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None; import survform as sf;"
        "fit = sf.load(sys.argv[1]); print(fit, fit.evaluate(sf.datasets.load('veteran').assign(w=1)))"
    )
    path = next(path for path in RELEASED if path.stem == "nmtlr")
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert "Neural" in done.stdout and "integrated_brier" in done.stdout


@pytest.mark.parametrize("family", ["coxph", "mtlr", "survreg"])
def test_the_file_holds_no_training_rows(family, tmp_path):
    rows = sf.simulate.cox(20_000, coef=[0.5, 0.5], seed=1).assign(time=lambda d: np.ceil(d["time"] * 10))
    getattr(sf, family)("Surv(time, event) ~ x1 + ns(x2, 2)", rows).save(tmp_path / "model")
    assert sum(member.file_size for member in zipfile.ZipFile(tmp_path / "model").infolist()) < len(rows)


def test_what_needs_the_rows_says_so(tmp_path):
    sf.coxph(FORMULA, LUNG).save(tmp_path / "model")
    fit = sf.load(tmp_path / "model")
    for call in (fit.residuals, fit.zph, fit.anova, fit.drop1, fit.predict, lambda: fit.survfit(LUNG)):
        with pytest.raises(sf.UnsupportedError, match="training rows"):
            call()


def test_a_users_function_must_be_given_again(tmp_path):
    context = {"decades": lambda age: age / 10}
    fit = sf.coxph("Surv(time, status) ~ decades(age)", LUNG, context=context)
    fit.save(tmp_path / "model")
    with pytest.raises(sf.DataError, match=r"decades.*context"):
        sf.load(tmp_path / "model")
    pd.testing.assert_series_equal(
        sf.load(tmp_path / "model", context=context).predict(LUNG), fit.predict(LUNG)
    )


@pytest.mark.parametrize("engine", ["formulaic", "patsy"])
def test_formulas_that_run_as_python_load_only_when_trusted(engine, tmp_path):
    fit = sf.coxph("Surv(time, status) ~ np.log(age) + C(sex)", LUNG, engine=engine)
    fit.save(tmp_path / "model")
    with pytest.raises(sf.DataError, match="trusted=True"):
        sf.load(tmp_path / "model")
    assert_allclose(
        sf.load(tmp_path / "model", trusted=True).predict_risk(LUNG[:5]), fit.predict_risk(LUNG[:5])
    )


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    sf.coxph(FORMULA, LUNG).save(tmp_path / "model")
    before = (tmp_path / "model").read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(archive.os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model"):
        sf.survreg(FORMULA, LUNG).save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_saving_over_a_file_keeps_its_mode(mode, tmp_path):
    (tmp_path / "plain").touch()
    sf.coxph(FORMULA, LUNG).save(path := tmp_path / "model")
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(mode)
    sf.survreg(FORMULA, LUNG).save(path)
    assert path.stat().st_mode & 0o777 == mode and sf.load(path)._kind == "survreg"


def rewrite(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        document = json.loads(old.read("model.json"))
        change(document)
        new.writestr("model.json", json.dumps(document))
        new.writestr("arrays.bin", old.read("arrays.bin"))


def test_newer_foreign_and_oversized_files_are_refused(tmp_path):
    path = tmp_path / "model"
    rewrite(RELEASED[0], path, lambda document: document.update(survform=archive.FORMAT + 1))
    with pytest.raises(sf.DataError, match="newer survform"):
        sf.load(path)
    rewrite(RELEASED[0], path, lambda document: document.update(padding=" " * archive.LIMITS["model.json"]))
    with pytest.raises(sf.TooLargeError, match="limit"):
        sf.load(path)
    for content in (b"", b"time,status\n1,1\n", pickle.dumps(LUNG), RELEASED[0].read_bytes()[:-30]):
        path.write_bytes(content)
        with pytest.raises(sf.DataError, match="damaged or is not"):
            sf.load(path)


@pytest.mark.parametrize("source", RELEASED, ids=lambda path: path.stem)
def test_a_changed_byte_is_an_error_or_harmless(source, tmp_path):
    content, expected, rng, refused = (
        source.read_bytes(),
        json.dumps(answers(sf.load(source))),
        random.Random(0),
        0,
    )
    for _ in range(40):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        (tmp_path / "model").write_bytes(damaged)
        try:
            assert json.dumps(answers(sf.load(tmp_path / "model"))) == expected
        except sf.DataError:
            refused += 1
    assert refused > 30


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


ODD = [None, True, -1, 0, 10**12, 1e308, float("nan"), "", "os.system", [], {}, [[[]]], "x ~ 1:1e12"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", RELEASED, ids=lambda path: path.stem)
def test_edited_contents_give_a_result_or_our_error(source, tmp_path):
    rng, loaded = random.Random(1), []

    def edit(document):
        node, key = rng.choice(list(places(document)))
        node[key] = rng.choice(ODD)

    for _ in range(100):
        rewrite(source, tmp_path / "model", edit)
        with contextlib.suppress(sf.SurvformError):
            loaded.append(str(sf.load(tmp_path / "model")))
    assert len(loaded) < 70


def test_dates_keep_their_time_zone(tmp_path):
    born = pd.Timestamp("2022-06-30 23:30", tz="Europe/Berlin") + pd.to_timedelta(LUNG["sex"] - 1, "h")
    data = LUNG.assign(born=born)
    fit = sf.coxph('Surv(time, status) ~ I(born < "2022-07-01")', data)
    fit.save(tmp_path / "model")
    elsewhere = data.assign(born=born.dt.tz_convert("UTC"))
    assert_allclose(sf.load(tmp_path / "model").predict_risk(elsewhere), fit.predict_risk(data))
