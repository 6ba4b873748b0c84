"""The schema against the code's records on one side, and against the current format's files on the other."""

import dataclasses
import json
import pkgutil
import typing
import zipfile
from pathlib import Path

import pytest

import survform as sf
from survform.loading import _KINDS
from survform.results.saving import archive, schema
from validation.saved_models import FITS, data

CURRENT = Path(__file__).parents[2] / "saved" / f"format-{schema.FORMAT}"


def records_in(hint):
    if dataclasses.is_dataclass(hint):
        return [hint]
    return [record for part in typing.get_args(hint) for record in records_in(part)]


def check_fields(hints, keys):
    assert sorted(hints) == sorted(name for name, _ in keys.values())
    for name, inner in keys.values():
        records = records_in(hints[name])
        assert len(records) == (inner is not None), name
        for record in records:
            if not hasattr(record, "_from_state"):
                types = typing.get_type_hints(record)
                check_fields({field.name: types[field.name] for field in dataclasses.fields(record)}, inner)


@pytest.mark.parametrize("kind", sorted({*_KINDS, *schema.KINDS}))
def test_the_schema_names_every_field_that_is_saved(kind):
    check_fields(pkgutil.resolve_name(_KINDS[kind])._saved | {"_design": None}, schema.KINDS[kind])


def test_the_schema_names_the_whole_state_of_a_concordance():
    _, keys = schema.KINDS["coxph"]["concordance"]
    assert {name for name, _ in keys.values()} == set(
        sf.load(CURRENT / "coxph.survform").concordance._state()
    )


def paths(node, path=""):
    if isinstance(node, dict) and "$array" not in node:
        for key, child in node.items():
            yield f"{path}/{key}"
            yield from paths(child, f"{path}/{key}")


def keys_of(file):
    with zipfile.ZipFile(file) as zipped:
        return set(paths(json.loads(zipped.read("model.json"))))


@pytest.mark.parametrize("name", FITS)
def test_the_keys_written_are_those_of_the_current_format(name, tmp_path):
    FITS[name](data()).save(tmp_path / "model")
    assert keys_of(tmp_path / "model") == keys_of(CURRENT / f"{name}.survform")


def test_a_field_is_renamed_without_changing_its_key():
    renamed = dataclasses.make_dataclass("Renamed", [("infinite", int)])
    keys = schema._keys(runaway="infinite")
    assert archive._keyed(renamed(3), keys) == {"runaway": 3}
    assert archive.restore(renamed, {"runaway": 3}, keys) == renamed(3)
