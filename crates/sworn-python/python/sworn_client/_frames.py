"""Tables of pyarrow, pandas and Polars, none of which is imported until it is needed."""

import importlib
import sys
from types import ModuleType
from typing import Any, Protocol


class ArrowStream(Protocol):
    """A table that has Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self) -> object: ...


def to_arrow(rows: ArrowStream) -> object:
    return _library("pyarrow", "to_arrow").table(rows)


def to_pandas(rows: ArrowStream) -> object:
    pandas, pyarrow = _library("pandas", "to_pandas"), _library("pyarrow", "to_pandas")

    def dtype(arrow_type: object) -> object:
        # Only for these are pandas' own types exact: integers with a null would become floats.
        tests = [pyarrow.types.is_timestamp, pyarrow.types.is_duration, pyarrow.types.is_interval]
        return None if any(test(arrow_type) for test in tests) else pandas.ArrowDtype(arrow_type)

    return pyarrow.table(rows).to_pandas(types_mapper=dtype)


def to_polars(rows: ArrowStream) -> object:
    return _library("polars", "to_polars").DataFrame(rows)


def to_send(frame: ArrowStream) -> ArrowStream:
    """`frame`, with each named level of a pandas index as a column, and without the others."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    table: Any = frame
    if polars and isinstance(frame, polars.DataFrame):
        # Polars exports a column of its type Null with a buffer, which Arrow does not allow.
        frame = table.cast({polars.Null: polars.String})
    elif pandas and isinstance(frame, pandas.DataFrame):
        if named := [name for name in table.index.names if name is not None]:
            table = table.reset_index(named)
        pyarrow = _library("pyarrow", "sending a pandas DataFrame")
        frame = pyarrow.Table.from_pandas(table, preserve_index=False)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(f"send takes a pandas, Polars or Arrow table, not {type(frame).__name__}")
    return frame


def _library(name: str, use: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        error.add_note(f"{use} needs {name}: pip install {name}")
        raise
