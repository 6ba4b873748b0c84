"""The real data sets of the accuracy study, as numeric frames with ``time`` and ``event``.

Every model gets the same complete rows and the same untransformed columns.
"""

from pathlib import Path

import pandas as pd

import survform as sf

#: The defaults of ``nmtlr`` were chosen on these, and on simulated data.
TUNING = ("SUPPORT", "lung", "pbc", "mgus2")
#: These are only reported on. GBSG is made of the patients of gbsg and rotterdam.
HELD_OUT = ("METABRIC", "GBSG", "gbsg", "rotterdam", "flchain", "veteran", "cgd", "heart")

# Per bundled set: the time, the event, and the covariates known at the start.
_BUNDLED = {
    "lung": ("time", "status == 2", "age sex ph.ecog ph.karno pat.karno wt.loss"),
    "pbc": ("time", "status == 2", "age sex edema bili albumin platelet protime stage"),
    "mgus2": ("futime", "death == 1", "age sex dxyr hgb creat mspike"),
    "gbsg": ("rfstime", "status == 1", "age meno size grade nodes pgr er hormon"),
    "rotterdam": ("dtime", "death == 1", "year age meno size grade nodes pgr er hormon chemo"),
    "flchain": ("futime", "death == 1", "age sex sample.yr kappa lambda mgus"),
    "veteran": ("time", "status == 1", "trt celltype karno diagtime age prior"),
    "cgd": ("tstop", "status == 1", "treat sex age height weight inherit steroids propylac"),
    "heart": ("stop", "event == 1", "age year surgery"),
}


def load(name: str, folder: Path) -> pd.DataFrame:
    """One data set; METABRIC, GBSG and SUPPORT are read from ``folder``."""
    if name not in _BUNDLED:
        return pd.read_csv(folder / f"{name.lower()}.csv").drop(columns="split")
    data = sf.datasets.load(name)
    # The peers take one row a patient: the first infection, and the end of follow-up.
    if name == "cgd":
        data = data[data.enum == 1]
    if name == "heart":
        data = data.drop_duplicates("id", keep="last")
    time, event, covariates = _BUNDLED[name]
    data = data.dropna(subset=covariates.split()).reset_index(drop=True)
    columns = pd.get_dummies(data[covariates.split()], drop_first=True).astype(float)
    columns.columns = [f"x{position}" for position in range(columns.shape[1])]
    return columns.assign(time=data[time].astype(float), event=data.eval(event).astype(int))
