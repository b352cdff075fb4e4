"""cutflow from Python: run a pipeline, and take its results as tables, histograms and figures.

    run = cutflow.run("k0s.yaml", params={"min_flight": 1.0})
    run["selected"].to_polars()

The package only drives the program of the same wheel, so it shares the cache and the numbers of the command line.
"""

from ._commands import Cell, Check, Checks, Diff, Forecast, Options, Run, Stage, check, diff, run, status
from ._histogram import Axis, Histogram
from ._program import Error, StageWarning
from ._progress import Progress
from ._results import Figure, Page, Result

__all__ = [
    "Axis",
    "Cell",
    "Check",
    "Checks",
    "Diff",
    "Error",
    "Figure",
    "Forecast",
    "Histogram",
    "Options",
    "Page",
    "Progress",
    "Result",
    "Run",
    "Stage",
    "StageWarning",
    "check",
    "diff",
    "run",
    "status",
]
