"""Export the bundled data sets from R's survival package, at full precision."""

import json
from pathlib import Path

import pandas as pd

from survform import datasets
from survform.r import bridge

FOLDER = Path(datasets.__file__).parent / "data"

_COLUMNS = """function(name) lapply(getExportedValue("survival", name),
  function(x) if (is.numeric(x)) x else as.character(x))"""
_LEVELS = 'function(name) Filter(length, lapply(getExportedValue("survival", name), levels))'
_DATES = 'function(name) names(Filter(function(x) inherits(x, "Date"), getExportedValue("survival", name)))'


def export(name: str) -> dict[str, object]:
    """Write one CSV file, and give the kinds of its columns."""
    columns = bridge.quantities(bridge.call(_COLUMNS, name))
    frame = pd.DataFrame({column: quantity.values for column, quantity in columns.items()})
    frame.to_csv(FOLDER / f"{name}.csv", index=False, float_format=lambda x: str(x).removesuffix(".0"))
    levels = bridge.quantities(bridge.call(_LEVELS, name))
    factors = {column: quantity.values.tolist() for column, quantity in levels.items()}
    decimals = [column for column, values in frame.select_dtypes(float).items() if (values % 1 > 0).any()]
    return {"factors": factors, "dates": list(bridge.call(_DATES, name)), "decimals": decimals}


if __name__ == "__main__":
    lines = [f'  "{name}": {json.dumps(export(name))}' for name in datasets.NAMES]
    (FOLDER / "columns.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
