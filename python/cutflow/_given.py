"""Python's values as the program takes them: pipelines and parameters as YAML, and tables as Arrow files."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Mapping
from typing import Any


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays, paths, tuples and ranges, as what YAML has."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return list(value) if isinstance(value, (tuple, range)) else value


def on_one_line(value: Any) -> str:
    value = plain(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{on_one_line(key)}: {on_one_line(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(on_one_line, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    if value is not None and not isinstance(value, (str, int, float)):
        advice = ". A function runs from a file, with `uses: python`" if callable(value) else ""
        raise TypeError(f"a pipeline cannot hold a {type(value).__name__}{advice}")
    return json.dumps(value, ensure_ascii=False)


def as_yaml(entries: Mapping[Any, Any], indent: str = "") -> str:
    """A line for each setting, so that a mistake is shown with little else."""
    text = ""
    for key, value in entries.items():
        is_block = isinstance(value, Mapping) and len(value) > 0
        rest = "\n" + as_yaml(value, indent + "  ") if is_block else f" {on_one_line(value)}\n"
        text += f"{indent}{on_one_line(key)}:{rest}"
    return text


def assignments(flag: str, params: Mapping[str, Any] | None) -> list[str]:
    values = {name: plain(value) for name, value in (params or {}).items()}
    return [f"{flag}={name}={v if isinstance(v, str) else on_one_line(v)}" for name, v in values.items()]


def write_table(name: str, table: Any, path: str) -> None:
    library = type(table).__module__.partition(".")[0]
    if library == "polars" and hasattr(table, "lazy"):
        (table.collect() if hasattr(table, "collect") else table).write_ipc(path, compression="uncompressed")
        return
    if library not in ("pandas", "awkward") and not (
        hasattr(table, "__arrow_c_stream__") or isinstance(table, Mapping)
    ):
        raise TypeError(
            f"input `{name}` is a {type(table).__name__}. Give a table of Polars, pandas, awkward or Arrow, "
            "or a dict of arrays"
        )
    import pyarrow

    if isinstance(table, Mapping) and "awkward" in sys.modules:
        # As uproot gives it. pyarrow alone would go through an awkward array item by item.
        awkward = sys.modules["awkward"]
        table = {
            key: awkward.to_arrow(column, extensionarray=False) if isinstance(column, awkward.Array) else column
            for key, column in table.items()
        }
    elif library == "awkward":
        table = sys.modules["awkward"].to_arrow_table(table, extensionarray=False)
    elif library == "pandas":
        # An index that has a name, as after `groupby`, is data.
        table = pyarrow.Table.from_pandas(table, preserve_index=any(table.index.names))
    table = pyarrow.table(dict(table) if isinstance(table, Mapping) else table)
    with pyarrow.ipc.new_file(path, table.schema) as file:
        file.write_table(table.unify_dictionaries())
