"""``d$x`` is read as the data's column x. These are the signs that ``d`` is some other frame."""

import re
from collections.abc import Mapping
from typing import Any

from ...errors import DataWarning, FormulaError, warn
from ..syntax.parser import parse_expression
from ..syntax.plan import FormulaPlan
from ..syntax.tree import frame_of

_INDEXED = re.compile(r"""\w(\$|\[[\[,]? *["'])""")
_REMEDY = "Put all the columns in the data, and name them alone."


def check_frame_names(plan: FormulaPlan, texts: list[str], context: Mapping[str, Any], data: Any) -> None:
    """``texts`` are the expressions of options such as ``subset``. Only the response shows the data's name."""
    nodes = (node for text in texts if _INDEXED.search(text) for node in parse_expression(text).walk())
    names = list(dict.fromkeys(filter(None, [plan.frame, *map(frame_of, nodes)])))
    if len(names) > 1:
        raise FormulaError(f"{names[0]} and {names[1]} cannot both be the data. {_REMEDY}")
    for name in names:
        reading = f"{name}$x is read as the column x of the data"
        if context.get(name, data) is not data:
            raise FormulaError(f"{reading}, but context has another {name!r}. {_REMEDY}")
        if name not in context and plan.response and not any(map(frame_of, plan.response.walk())):
            warn(f"{reading}, which is wrong if {name} is another frame. {_REMEDY}", DataWarning)
