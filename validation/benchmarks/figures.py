"""A Kaplan-Meier figure, from the rows to the saved file. The answers are the numbers under the axis."""

import io

import numpy as np
import pandas as pd

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.samples import cohort


def trial(n):
    def data(seed):
        arm = pd.Categorical.from_codes(np.random.default_rng([seed, 1]).integers(2, size=n), ["a", "b"])
        return cohort(n, 1, seed).assign(arm=arm)

    return data


def row(n, kind):
    def draw(d):
        from matplotlib import pyplot

        curves = sf.survfit("Surv(time, event) ~ arm", d)
        ax = curves.plot(times=range(0, 3001, 500), pvalue=True, median=True, events=True, censored=True)
        ax.figure.set_size_inches(6, 6)
        ax.figure.savefig(io.BytesIO(), format=kind, dpi=150)
        pyplot.close(ax.figure)
        return ax

    device = 'png("f.png", 900, 900, res = 150)' if kind == "png" else 'pdf("f.pdf", 6, 6)'
    peer = R(
        f"""g <- ggsurvplot(survfit(Surv(time, event) ~ arm, d), d, conf.int = TRUE, pval = TRUE, risk.table = TRUE,
            cumevents = TRUE, cumcensor = TRUE, surv.median.line = "hv", break.time.by = 500, xlim = c(0, 3000))
        {device}; print(g, newpage = FALSE); dev.off(); g$data.survtable""",
        'unlist(result[result$time <= 3000, c("n.risk", "cum.n.event", "cum.n.censor")])',
        "suppressMessages(library(survminer))",
    )
    ours = Python(draw, lambda ax: [int(text.get_text()) for text in ax.texts if text.get_text().isdigit()])
    name = f"Kaplan-Meier figure with a test and three tables, as {kind.upper()}, {n:,} rows"
    return Row(name, trial(n), {"plot": ours}, {"survminer": peer}, tolerance=0)


ROWS = [row(10_000, "png"), row(10_000, "pdf"), row(500, "png")]
