"""What is timed, and how: every contender runs in a process of its own. Linux only, for the peak memory."""

import ctypes
import gc
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

#: A first run that takes longer than this is the measurement. A quicker one only warms up, and the best of
#: the runs in the next REPEAT seconds counts.
SLOW, REPEAT = 6.0, 1.0


class Timing(NamedTuple):
    seconds: float
    #: Peak resident memory above that before the call.
    megabytes: float
    answer: np.ndarray


@dataclass(frozen=True)
class Python:
    """``run(setup(data))`` is timed without the set-up, and ``answer`` reads numbers off its result.

    ``first`` times the first call in a fresh process, after ``setup``.
    """

    run: Callable[[Any], Any]
    answer: Callable[[Any], Any] = lambda result: result
    setup: Callable[[Any], Any] = lambda data: data
    first: bool = False

    def measure(self, data, rscript):
        warnings.simplefilter("ignore")
        state, times = self.setup(data), []
        while True:
            if len(times) < 2:
                gc.collect()
                ctypes.CDLL(None).malloc_trim(0)
                Path("/proc/self/clear_refs").write_text("5")
                before = _resident("VmRSS")
            began = time.perf_counter()
            result = self.run(state)
            times.append(time.perf_counter() - began)
            if len(times) < 3:
                peak = _resident("VmHWM") - before
            if self.first or times[0] > SLOW or sum(times[1:]) > REPEAT:
                return Timing(min(times), peak, np.asarray(self.answer(result), dtype=float).ravel())
            del result


def printed(fit, answer, text=str, **options):
    """A fit together with the ``text`` of its summary; ``answer`` reads numbers off the fit."""
    return Python(lambda d: (found := fit(d), text(found)), lambda pair: answer(pair[0]), **options)


def printed_survival(fit, answer, penalised=False):
    """`printed` for a ``coxph`` or ``survreg`` fit of PyPI's survival."""
    import survival.r_api as rust

    def text(found):
        model = "survreg" if hasattr(found, "scale") else "coxph_penal" if penalised else "coxph"
        return str(getattr(rust, f"print_summary_{model}")(rust.model_summary(found)))

    return printed(fit, answer, text)


def printed_r(call, answer, setup=""):
    """`printed` in R."""
    return R(f"fit <- {call}; capture.output(print(summary(fit))); fit", answer, setup)


_R_SCRIPT = r"""
suppressMessages(library(survival))
columns <- readLines("columns")
d <- as.data.frame(matrix(readBin("data", "double", file.size("data") / 8), ncol = length(columns)))
names(d) <- columns
{setup}
resident <- function(name)
    as.numeric(gsub("\\D", "", grep(name, readLines("/proc/self/status"), value = TRUE))) * 1024 / 1e6
invisible(gc()); cat("5", file = "/proc/self/clear_refs"); before <- resident("VmRSS")
times <- c()
repeat {{
    began <- Sys.time(); result <- {{ {run} }}; times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
    if (length(times) == 1) peak <- resident("VmHWM") - before
    if (times[1] > {slow} || sum(times[-1]) > {repeat}) break
}}
writeBin(as.numeric(c(min(times), peak, {answer})), "answer")
"""


@dataclass(frozen=True)
class R:
    """The same in R, where the frame is ``d`` and the value of ``run`` is ``result``. Factors cross as codes."""

    run: str
    answer: str = "result"
    setup: str = ""

    def measure(self, data, rscript):
        factors = data.select_dtypes("category").columns
        numbers = data.assign(**{name: data[name].cat.codes for name in factors})
        setup = "".join(f"d${name} <- factor(d${name})\n" for name in factors) + self.setup
        script = _R_SCRIPT.format(setup=setup, run=self.run, answer=self.answer, slow=SLOW, repeat=REPEAT)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            numbers.to_numpy(float).T.tofile(folder / "data")
            (folder / "columns").write_text("\n".join(data.columns) + "\n")
            (folder / "script.R").write_text(script)
            done = subprocess.run([rscript, "script.R"], cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(done.stderr)
            seconds, peak, *answer = np.fromfile(folder / "answer")
        return Timing(seconds, peak, np.array(answer))


@dataclass(frozen=True)
class Script:
    """A whole script, from a cold start, in a folder that holds the frame as ``data.csv``.

    Its answer is the first number on the printed line that begins with ``line``.
    """

    language: str
    source: str
    line: str

    def measure(self, data, rscript):
        command = [rscript, "-e"] if self.language == "R" else [sys.executable, "-c"]
        # The first run leaves the byte code that pip writes when it installs a package.
        times, settings = [], {"env": os.environ | {"PYTHONDONTWRITEBYTECODE": ""}, "check": True}
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(Path(folder) / "data.csv", index=False)
            for _ in range(6):
                began = time.perf_counter()
                done = subprocess.run(
                    [*command, self.source], cwd=folder, capture_output=True, text=True, **settings
                )
                times.append(time.perf_counter() - began)
        found = re.search(rf"^{self.line}\s+(\S+)", done.stdout, re.MULTILINE)
        return Timing(min(times), np.nan, np.array([float(found[1])]))


@dataclass(frozen=True)
class Row:
    """One job. A peer counts if its answer is within ``tolerance`` of ours, relative to the largest entry."""

    name: str
    data: Callable[[int], Any]
    ours: Mapping[str, Python | Script]
    peers: Mapping[str, Python | R | Script]
    tolerance: float = 1e-3


def isolated(contender, data, rscript, patience):
    """The contender's `Timing`, or the reason that there is none."""
    ours, theirs = multiprocessing.Pipe()

    def work():
        os.setsid()
        try:
            theirs.send(contender.measure(data, rscript))
        except Exception as error:
            theirs.send(f"failed: {type(error).__name__}: {' '.join(str(error).split())[:100]}")

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(patience) else f"stopped after {patience:g} s"
    except EOFError:
        return "failed: the process died"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.join()


def _resident(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
