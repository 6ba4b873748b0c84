"""The file that a result is saved in: a zip of ``model.json`` and the arrays' raw bytes.

``model.json`` holds the format's version, the kind of result and its contents. An array stands there as
``{"$array": [dtype, shape, offset]}``, which points into the member ``arrays.bin``.
"""

import json
import math
import os
import shutil
import types
import typing
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DataError, TooLargeError
from ...formula.design.serialize import design_state
from .schema import FORMAT, KINDS, Keys, migrated

#: The most that each member may unpack to, in bytes.
LIMITS = {"model.json": 2**26, "arrays.bin": 2**31}
_DTYPES = ("|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<f4", "<f8")


def write(path: str | os.PathLike[str], kind: str, parts: dict[str, Any]) -> None:
    """Write the file under a temporary name and rename it, so that a failure leaves the old one whole."""
    arrays = bytearray()

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "OUT"):
            return value.tolist()
        if isinstance(value, np.ndarray):
            dtype, offset = value.dtype.newbyteorder("<"), len(arrays)
            arrays.extend(value.astype(dtype).tobytes() + bytes(-value.nbytes % 8))
            return {"$array": [dtype.str, value.shape, offset]}
        raise TypeError(f"the schema has no keys for a {type(value).__name__}")

    parts = parts | {"_design": design_state(parts["_design"])}
    document = {"survform": FORMAT, "kind": kind, "contents": _keyed(parts, KINDS[kind])}
    text = json.dumps(document, default=encode)
    members: dict[str, bytes | bytearray] = {"model.json": text.encode(), "arrays.bin": arrays}
    _check_sizes(path, {name: len(data) for name, data in members.items()})
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        # The new file is never open to more people than the one that it replaces.
        replacing = target.exists()
        temporary.touch(0o600 if replacing else 0o666, exist_ok=False)
        with temporary.open("wb") as file:
            if replacing:
                shutil.copymode(target, temporary)
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for name, data in members.items():
                    archive.writestr(name, data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def _keyed(value: Any, keys: Keys | None) -> Any:
    """A record, and those within it, under the file's keys."""
    if keys is None or value is None:
        return value
    value = value._state() if hasattr(value, "_from_state") else value
    fields = value if isinstance(value, dict) else vars(value)
    return {key: _keyed(fields[name], inner) for key, (name, inner) in keys.items()}


def read(file: typing.BinaryIO) -> tuple[str, dict[str, Any]]:
    """The kind and the contents of a saved file, with its arrays in place."""
    with zipfile.ZipFile(file) as archive:
        sizes = {name: archive.getinfo(name).file_size for name in LIMITS}
        _check_sizes(file.name, sizes)
        if any(member.compress_type not in (0, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
            raise ValueError("it uses an unknown compression")
        text, arrays = (archive.open(name).read(size + 1) for name, size in sizes.items())

    def decode(value: dict[str, Any]) -> Any:
        if not isinstance(value.get("$array"), list) or len(value) > 1:
            return value
        dtype, shape, offset = value["$array"]
        if dtype not in _DTYPES or not all(isinstance(size, int) and 0 <= size < 2**31 for size in shape):
            raise ValueError(f"it has an array of type {dtype!r} and shape {shape}")
        return np.frombuffer(arrays, dtype, math.prod(shape), offset).reshape(shape)

    document = json.loads(text, object_hook=decode)
    if document["survform"] > FORMAT:
        raise DataError(
            f"{file.name} has format {document['survform']}, from a newer survform; this one reads formats up "
            f"to {FORMAT}. Upgrade survform to load it."
        )
    return document["kind"], migrated(document["contents"], document["survform"])


def _check_sizes(path: str | os.PathLike[str], sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise TooLargeError(
                f"In {os.fspath(path)}, {name} unpacks to {size:,} bytes, and the limit is {LIMITS[name]:,}. "
                "A model this large has very many strata or event times; fit it with fewer."
            )


def restore(hint: Any, value: Any, keys: Keys | None = None) -> Any:
    """Rebuild a value of the type ``hint`` from its saved form. The file never chooses a class."""
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    # Newer NumPy makes NDArray an alias of its own, which no longer resolves to the class.
    origin = np.ndarray if origin is NDArray else origin
    if hint is Any or (value is None and type(None) in parts):
        return value
    if origin in (types.UnionType, typing.Union):
        options = [part for part in parts if part is not type(None)]
        return restore(next((part for part in options if part is type(value)), options[0]), value, keys)
    if keys is not None:
        if hasattr(hint, "_from_state"):
            return hint._from_state({keys[key][0]: item for key, item in value.items()})
        hints, named = typing.get_type_hints(hint), [(*keys[key], item) for key, item in value.items()]
        return hint(**{name: restore(hints[name], item, inner) for name, inner, item in named})
    if origin is dict:
        return {name: restore(parts[1], item) for name, item in value.items()}
    if origin in (tuple, list) and isinstance(value, list):
        kinds = parts if origin is tuple and parts[-1] is not ... else parts[:1] * len(value)
        return origin(restore(kind, item) for kind, item in zip(kinds, value, strict=True))
    if not isinstance(value, (int, float) if origin is float else origin):
        raise ValueError(f"it has a {type(value).__name__} in place of a {origin.__name__}")
    return value
