"""Calls the function of a `python` stage. It needs only the libraries that the function itself names, and Python 3.8.

CUTFLOW_CALL is JSON with `file`, `function`, `arguments`, and the files of the `inputs` and `outputs` by name.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import inspect
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

NOT_FINITE = {".inf": float("inf"), "-.inf": float("-inf"), ".nan": float("nan")}


def fail(message: str) -> NoReturn:
    sys.exit(f"error: {message}")


def load(file: Path, name: str) -> Any:
    sys.path.insert(0, str(file.parent.resolve()))
    loader = importlib.machinery.SourceFileLoader(file.stem, str(file))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(file.stem, loader, origin=str(file)))
    module.__file__ = str(file)
    # Pickling and dataclasses look a module up by its name.
    sys.modules.setdefault(file.stem, module)
    loader.exec_module(module)
    if not callable(getattr(module, name, None)):
        fail(f"{file} has no function `{name}`")
    return getattr(module, name)


def library(kind: Any) -> str:
    return str(getattr(kind, "__module__", "")).partition(".")[0]


def annotation(function: Any, parameter: inspect.Parameter | None) -> Any:
    """The class that a parameter asks for, of `Class`, `"Class"` or `Class | None`."""
    wanted = parameter.annotation if parameter else inspect.Parameter.empty
    if isinstance(wanted, str):
        try:
            wanted = eval(wanted.partition("|")[0], getattr(inspect.unwrap(function), "__globals__", {}))
        except NameError as error:
            fail(f"the annotation `{wanted}` cannot be followed, since {error}. Import it at the top of the file")
    return wanted.__args__[0] if library(wanted) in ("typing", "types") and hasattr(wanted, "__args__") else wanted


def as_pandas(table: Any) -> Any:
    """Integers with missing values would become floats, which cannot hold every event number."""
    import pandas
    import pyarrow

    frame = table.to_pandas()
    for name in table.column_names:
        if table[name].null_count and pyarrow.types.is_integer(table[name].type):
            frame[name] = pandas.arrays.ArrowExtensionArray(table[name])
    return frame


def read(path: Path, wanted: Any) -> Any:
    if library(wanted) == "pathlib" or path.suffix != ".arrow":
        return str(path) if wanted is str else path
    if library(wanted) in ("pyarrow", "pandas", "awkward"):
        import pyarrow

        table = pyarrow.ipc.open_file(pyarrow.memory_map(str(path))).read_all()
        if library(wanted) == "awkward":
            import awkward

            return awkward.from_arrow(table)
        return as_pandas(table) if library(wanted) == "pandas" else table
    if library(wanted) != "polars" and wanted not in (inspect.Parameter.empty, Any):
        fail(f"a table cannot be given as {wanted}. Ask for that of Polars, pandas, awkward or pyarrow, or for a Path")
    if importlib.util.find_spec("polars") is None:
        fail("Polars is not installed. Annotate the parameter with the table that you want, as in `pandas.DataFrame`")
    import polars

    return polars.scan_ipc(path) if wanted is polars.LazyFrame else polars.read_ipc(path)


def write_table(table: Any, path: Path) -> None:
    if library(type(table)) == "polars" or (isinstance(table, dict) and not importlib.util.find_spec("pyarrow")):
        import polars

        frame = polars.DataFrame(table) if isinstance(table, dict) else table.lazy().collect()
        writers: dict[str, Any] = {".parquet": frame.write_parquet, ".csv": frame.write_csv}
        writers.get(path.suffix, frame.write_ipc)(path)
        return
    is_table = library(type(table)) in ("awkward", "pandas") or hasattr(table, "__arrow_c_stream__")
    if not is_table and not isinstance(table, dict):
        fail(f"the function returned {type(table).__name__} for {path}, where a table or a dict of arrays is wanted")
    import pyarrow

    if library(type(table)) == "awkward":
        table = sys.modules["awkward"].to_arrow_table(table, extensionarray=False)
    elif library(type(table)) == "pandas":
        # An index that has a name, as after `groupby`, is data.
        table = pyarrow.Table.from_pandas(table, preserve_index=any(table.index.names))
    table = pyarrow.table(table)
    if path.suffix == ".parquet":
        importlib.import_module("pyarrow.parquet").write_table(table, path)
    elif path.suffix == ".csv":
        importlib.import_module("pyarrow.csv").write_csv(table, path)
    else:
        with pyarrow.ipc.new_file(str(path), table.schema) as file:
            file.write_table(table.unify_dictionaries())


def write(value: Any, path: Path) -> None:
    if isinstance(value, Path):
        value.replace(path)
    elif isinstance(value, (bytes, bytearray)):
        path.write_bytes(value)
    elif isinstance(value, str):
        path.write_text(value, encoding="utf-8")
    elif path.suffix in (".arrow", ".feather", ".parquet", ".csv"):
        write_table(value, path)
    elif hasattr(value, "savefig"):
        value.savefig(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(value, default=lambda array: array.tolist()))
    else:
        fail(f"{path} cannot be made of {type(value).__name__}. Return bytes, text, or the Path of a file")


def with_floats(value: Any) -> Any:
    """JSON has no infinity, so it comes as YAML spells it."""
    if isinstance(value, dict):
        return {key: with_floats(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    return NOT_FINITE.get(value, value)


def main() -> None:
    call = json.loads(os.environ.pop("CUTFLOW_CALL"))
    del os.environ["CUTFLOW_CALLER"]
    sys.argv = [call["file"]]
    function = load(Path(call["file"]), call["function"])
    signature = inspect.signature(function)
    arguments, inputs, outputs = with_floats(call["arguments"]), call["inputs"], call["outputs"]
    named = [
        name for name, one in signature.parameters.items() if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    ]
    if len(inputs) == 1 and named and named[0] not in arguments and not set(inputs) & set(named):
        inputs = dict(zip(named, inputs.values()))
    takes_any = any(one.kind == one.VAR_KEYWORD for one in signature.parameters.values())
    if not takes_any and set(named) <= {*inputs, *arguments}:
        # No name can be misspelt, so any other input is there for its values, as in `$in.best.threshold`.
        inputs = {name: file for name, file in inputs.items() if name in named}
    try:
        signature.bind(**inputs, **arguments)
    except TypeError as error:
        fail(
            f"{call['function']}({', '.join(named)}) is given {', '.join([*inputs, *arguments]) or 'nothing'}: {error}"
        )
    for name, file in inputs.items():
        arguments[name] = read(Path(file), annotation(function, signature.parameters.get(name)))

    returned = function(**arguments)
    if len(outputs) == 1:
        returned = dict.fromkeys(outputs, returned)
    if not isinstance(returned, dict) or set(returned) != set(outputs):
        fail(f"the function must return a dict with the keys {', '.join(outputs)}")
    for name, file in outputs.items():
        write(returned[name], Path(file))


if __name__ == "__main__":
    try:
        main()
    except Exception as error:  # noqa: BLE001
        # The frames of this script would only be in the user's way.
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith("<"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
