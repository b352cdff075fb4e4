"""Figures as SVG for the report, without pyplot."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .common import VARIABLES, Array

RANGES = dict(zip(VARIABLES, [40, 1, 1, 20, 4, 12, 10], strict=True))


def frame(**labels: object) -> Axes:
    axes = Figure((5, 3.75)).add_axes((0.16, 0.14, 0.8, 0.78))
    axes.update(labels)
    return axes


def svg(axes: Axes) -> str:
    text = io.StringIO()
    axes.legend(loc="upper right")
    axes.figure.savefig(text, format="svg")  # type: ignore[union-attr]
    return text.getvalue()[text.getvalue().index("<svg") :]


def histograms(
    samples: dict[str, Array], bins: int, ends: tuple[float, float], density: bool = False, **labels: object
) -> str:
    axes = frame(**labels)
    for label, values in samples.items():
        axes.stairs(*np.histogram(values, bins, ends, density=density), label=label)
    return svg(axes)
