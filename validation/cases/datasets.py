"""The bundled data sets, after crossing the bridge, are R's own to the last bit."""

import survform as sf
from validation.cases import Case

R = """theirs <- getExportedValue("survival", name)
plain <- function(x) list(as.double(x), levels(x), inherits(x, "Date"))
same <- mapply(function(a, b) identical(plain(a), plain(b)), d, theirs)
list(columns = names(theirs), same = unname(same), missing = colSums(is.na(theirs)))"""


def describe(d, name):
    return {"columns": list(d), "same": [True] * d.shape[1], "missing": d.isna().sum()}


CASES = [
    Case(name, {"d": sf.datasets.load(name), "name": name}, R, describe, "exact")
    for name in sf.datasets.NAMES
]
