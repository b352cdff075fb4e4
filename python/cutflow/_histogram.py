"""A histogram, by the scikit-hep protocol for plotting (UHI), which hist and mplhep take."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._results import Result

if TYPE_CHECKING:
    import hist
    import numpy
    from numpy.typing import NDArray

    Floats = NDArray[numpy.float64]


@dataclass(frozen=True)
class Traits:
    discrete: bool
    circular: bool = False


@dataclass(frozen=True)
class Axis:
    """A sequence of bins, each its two edges, or of categories."""

    name: str
    label: str
    bins: Sequence[Any]
    traits: Traits
    is_regular: bool = False

    @property
    def edges(self) -> Floats:
        import numpy

        if self.traits.discrete:
            return numpy.arange(len(self) + 1.0)
        return numpy.array([self.bins[0][0], *(high for _, high in self.bins)])

    def __len__(self) -> int:
        return len(self.bins)

    def __getitem__(self, index: int) -> Any:
        return self.bins[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.bins)


@dataclass(frozen=True)
class Bins:
    about: dict[str, Any]
    axes: tuple[Axis, ...]
    # With the flow bins of the binned axes. Its last index is 0 for the contents and 1 for their variances.
    cells: Floats


class Histogram(Result):
    """A histogram, which is also its table. The axes of categories, such as `by` and stacked samples, come first."""

    @functools.cached_property
    def _bins(self) -> Bins:
        import numpy

        answer = self._fetch("bins")
        about, numbers = answer.events["about"], numpy.frombuffer(answer.data)
        categories = []
        for position, name in enumerate(about["by"]):
            items = list(dict.fromkeys(key[position] for key in about["keys"]))
            categories.append(Axis(name, name, items, Traits(discrete=True)))
        binned = []
        for axis in about["axes"]:
            edges, numbers = numbers[: axis["bins"] + 1].tolist(), numbers[axis["bins"] + 1 :]
            label = axis["title"] or axis["name"] + (f" [{axis['unit']}]" if axis["unit"] else "")
            spans = list(zip(edges, edges[1:]))
            binned.append(Axis(axis["name"], label, spans, Traits(discrete=False), axis["regular"]))

        places = [len(axis) + 2 for axis in binned]
        # A combination of categories that does not occur has no counts, and no efficiency or mean.
        cells = numpy.full([*map(len, categories), *places, 2], 0.0 if about["adds_up"] else numpy.nan)
        positions = [{item: index for index, item in enumerate(axis)} for axis in categories]
        # In the file, the first axis runs fastest.
        for group, own in enumerate(numbers.reshape([len(about["keys"]), *reversed(places), 2])):
            where = tuple(positions[axis][item] for axis, item in enumerate(about["keys"][group]))
            cells[where] = own.transpose([*reversed(range(len(places))), len(places)])
        cells.flags.writeable = False
        return Bins(about, (*categories, *binned), cells)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self._bins.axes

    @property
    def kind(self) -> str:
        """`COUNT`, or `MEAN` for contents that do not add up, such as an efficiency."""
        return "COUNT" if self._bins.about["adds_up"] else "MEAN"

    def _cells(self, flow: bool) -> Floats:
        inside = tuple(slice(None) if flow or axis.traits.discrete else slice(1, -1) for axis in self.axes)
        return self._bins.cells[inside]

    def values(self, flow: bool = False) -> Floats:
        """The sums of weights. With `flow`, each binned axis also has its underflow and overflow."""
        return self._cells(flow)[..., 0].copy()

    def variances(self, flow: bool = False) -> Floats:
        """The squared errors, which for counts are the sums of squared weights."""
        return self._cells(flow)[..., 1].copy()

    def counts(self, flow: bool = False) -> Floats | None:
        """The effective number of entries, if the contents are counts."""
        import numpy

        if self.kind != "COUNT":
            return None
        values, variances = self.values(flow), self.variances(flow)
        return numpy.divide(values**2, variances, out=numpy.zeros_like(values), where=variances > 0)

    def to_hist(self) -> hist.Hist[Any]:
        """The same bins, flow and variances in hist, which slices and plots them."""
        import hist

        axes: list[Any] = []
        for position, axis in enumerate(self.axes):
            # An expression can be an axis's name, and can be that of two.
            is_repeat = any(other.name == axis.name for other in self.axes[:position])
            names: dict[str, Any] = {"name": "" if is_repeat else axis.name, "label": axis.label}
            if axis.is_regular:
                axes.append(hist.axis.Regular(len(axis), axis[0][0], axis[-1][1], **names))
            elif not axis.traits.discrete:
                axes.append(hist.axis.Variable(axis.edges, **names))
            elif all(isinstance(item, int) for item in axis):
                axes.append(hist.axis.IntCategory(list(axis), overflow=False, **names))
            else:
                axes.append(hist.axis.StrCategory(list(map(str, axis)), overflow=False, **names))
        made = hist.Hist(*axes, storage=hist.storage.Weight(), label=self._bins.about["title"] or None)
        view: Any = made.view(flow=True)
        view.value, view.variance = self.values(flow=True), self.variances(flow=True)
        return made

    def _to_boost_histogram_(self) -> hist.Hist[Any]:
        return self.to_hist()
