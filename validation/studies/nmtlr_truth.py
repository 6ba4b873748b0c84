"""Default N-MTLR's error in predicted survival beside Cox's and MTLR's, on data with a known truth.

Run ``python -m validation.studies.nmtlr_truth``.
"""

import pandas as pd

import survform as sf
from survform.results.report.summary import Table
from validation.studies.mtlr_accuracy import Setting, errors

SEEDS = range(1000, 1005)
SETTINGS = {
    "Proportional hazards": [
        Setting(300, 5, 0.5),
        Setting(2000, 5, 0.5),
        Setting(2000, 5, 0.05),
        Setting(50_000, 5, 0.01),
        Setting(20_000, 20, 0.02, periods=12),
        Setting(20_000, 5, 0.5, periods=6),
        Setting(2000, 5, 0.5, late=True),
        Setting(20_000, 5, 0.02, late=True),
    ],
    "Crossing hazards": [
        Setting(2000, 5, 0.7, crossing=True),
        Setting(2000, 5, 0.7, periods=6, crossing=True),
        Setting(2000, 5, 0.7, late=True, crossing=True),
    ],
}

if __name__ == "__main__":
    for title, settings in SETTINGS.items():
        found = {str(setting): errors(setting, SEEDS, sf.coxph, sf.mtlr, sf.nmtlr) for setting in settings}
        table = pd.DataFrame(found, ["Cox", "MTLR", "N-MTLR"]).T
        cells = table.map("{:.4f}".format).assign(
            **{"N-MTLR / Cox": (table["N-MTLR"] / table.Cox).map("{:.2f}".format)}
        )
        print(f"## {title}\n\n{Table.from_frame(cells).as_markdown()}\n", flush=True)
