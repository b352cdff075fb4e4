"""The outputs of stages. Each asks the program for its data when that is first wanted."""

from __future__ import annotations

import base64
import html
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ._program import Answer

if TYPE_CHECKING:
    import awkward
    import pandas
    import polars
    import pyarrow

# It takes one of the forms in src/cli/driver.rs.
Fetch = Callable[[Any], Answer]


def tight_field(name: str, column: Any) -> Any:
    """An Arrow field that may hold nulls only where the column does."""
    import pyarrow.compute

    kind = column.type
    if pyarrow.types.is_large_list(kind):
        kind = pyarrow.large_list(tight_field("item", pyarrow.compute.list_flatten(column)))
    return pyarrow.field(name, kind, nullable=column.null_count > 0)


class Result:
    """A stage's output. A table converts to the libraries' own, and any output can be saved."""

    def __init__(self, name: str, fetch: Fetch, glance: Answer) -> None:
        self.name = name
        self._fetch = fetch
        self._about: dict[str, Any] = glance.events["about"]
        # A small table comes at once. A map would hold a file descriptor for as long as the result lives.
        self._small = glance.data[:]

    def _table(self) -> dict[str, Any]:
        if "rows" not in self._about:
            raise TypeError(f"`{self.name}` is a {self._about['holds']}, not a table")
        return self._about

    @property
    def rows(self) -> int:
        """The number of a table's rows."""
        return int(self._table()["rows"])

    @property
    def columns(self) -> list[str]:
        """The names of a table's columns."""
        return list(self._table()["columns"])

    def _arrow_file(self, columns: Sequence[str] | None) -> Any:
        self._table()
        if columns is None:
            return self._small or self._fetch({"columns": None}).data
        return self._fetch({"columns": [columns] if isinstance(columns, str) else list(columns)}).data

    def to_arrow(self, columns: Sequence[str] | None = None) -> pyarrow.Table:
        """The table, or only these columns, which are then the only ones read. Its memory is a mapped file."""
        import pyarrow

        return pyarrow.ipc.open_file(pyarrow.py_buffer(self._arrow_file(columns))).read_all()

    def to_polars(self, columns: Sequence[str] | None = None) -> polars.DataFrame:
        """As `to_arrow`. If pyarrow is installed, numbers are not copied."""
        import polars

        try:
            import pyarrow  # noqa: F401
        except ImportError:
            return polars.read_ipc(self._arrow_file(columns)[:])
        frame = polars.from_arrow(self.to_arrow(columns), rechunk=False)
        assert isinstance(frame, polars.DataFrame)
        return frame

    def to_pandas(self, columns: Sequence[str] | None = None) -> pandas.DataFrame:
        """As `to_arrow`, copied. Integers with missing values stay integers, so that event numbers stay exact."""
        import pandas
        import pyarrow

        table = self.to_arrow(columns)
        frame = table.to_pandas()
        for name, column in zip(table.column_names, table.columns):
            if column.null_count and pyarrow.types.is_integer(column.type):
                frame[name] = pandas.arrays.ArrowExtensionArray(column)
        return frame

    def to_awkward(self, columns: Sequence[str] | None = None) -> awkward.Array:
        """As `to_arrow`, as an array of records. Only what has missing values is of an option type."""
        import awkward
        import pyarrow

        table = self.to_arrow(columns)
        return awkward.from_arrow(table.cast(pyarrow.schema(map(tight_field, table.column_names, table.columns))))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_bytes(self, extension: str | None = None) -> bytes:
        """The file that `publish` would write under this extension, such as `png`, `json` or `csv`."""
        return self._fetch({"bytes": f"{self.name.partition('@')[0]}.{extension or self._about['extension']}"}).data[:]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it in the format that the extension says, as `cutflow show -o` does."""
        self._fetch({"saved": os.path.abspath(path)})

    def _heading(self) -> str:
        size = f" of {self.rows:,} × {len(self.columns):,}" if "rows" in self._about else ""
        return f"{self.name}: {self._about['holds']}{size}"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self._about.get('text', '')}".rstrip()

    def _repr_html_(self) -> str | None:
        return f"<p>{html.escape(self._heading())}</p>{self._about['html']}" if "html" in self._about else None


class Figure(Result):
    """A figure, which shows itself in a notebook."""

    def _repr_html_(self) -> str:
        # As an image of its own, since the ids in two inline SVGs would clash.
        encoded = base64.b64encode(self.to_bytes("svg")).decode()
        return f'<img alt="{html.escape(self.name)}" src="data:image/svg+xml;base64,{encoded}">'


class Page(Result):
    """A report, which shows itself in a notebook."""

    def _repr_html_(self) -> str:
        # The frame keeps its styles and scripts apart from the notebook's.
        # Without a base of its own, a link within the page would lead to the notebook's URL.
        page = html.escape(self.to_bytes().decode().replace("<meta", '<base href="about:srcdoc"><meta', 1))
        style = "width: 100%; height: 700px; border: 0; background: white"
        return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'
