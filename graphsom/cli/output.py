"""Results go to standard output, and remarks to standard error."""

from __future__ import annotations

import codecs
import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from graphsom.cli.options import Format, Job

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def remark(text: str) -> None:
    """Tell the user something that is not the result."""
    print("\n".join(map(_printable, text.splitlines())), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    """Such as "1 alarm" or "2,000 alarms"."""
    return f"{number:,} {noun}" + "s" * (number != 1)


def as_arrow(table: pa.Table | pd.DataFrame) -> pa.Table:
    """An Arrow table. A data frame's index becomes a column if it has a name."""
    import pyarrow as pa

    if isinstance(table, pa.Table):
        return table
    named_index = any(table.index.names)
    return pa.Table.from_pandas(table.reset_index(drop=not named_index), preserve_index=False)


def print_table(table: pa.Table | pd.DataFrame, style: Format) -> None:
    """Print a table in columns, as CSV, or as a JSON list of objects."""
    from graphsom.io.writing import write_delimited

    table = as_arrow(table)
    if style == "json":
        print_json(table.to_pylist())
    elif style == "csv":
        sys.stdout.flush()
        write_delimited([table], sys.stdout.buffer)
    else:
        columns = [
            _aligned(name, column.to_pylist())
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


def print_or_write(table: pa.Table | pd.DataFrame, job: Job) -> None:
    """Write a table to a file if one is named, or else print it unless it has no rows to show."""
    from graphsom.io.writing import write_tables

    if job.out:
        write_tables([as_arrow(table)], job.out)
        remark(f"Wrote {len(table):,} rows to {job.out}")
    elif len(table) or job.style != "table":
        print_table(table, job.style)


def print_record(record: Mapping[str, object], style: Format) -> None:
    """Print named values: as lines, as one CSV row, or as a JSON object."""
    if style == "json":
        print_json(dict(record))
    elif style == "csv":
        import pyarrow as pa

        from graphsom.io.writing import as_json

        nested = {k: as_json(v) for k, v in record.items() if isinstance(v, dict | list | tuple)}
        print_table(pa.Table.from_pylist([{**record, **nested}]), style)
    else:
        width = max(map(len, record))
        for name, value in record.items():
            print(f"{_printable(name):{width}}  {_shown(value)}".rstrip())


def print_json(value: object) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    from graphsom.io.writing import as_json

    strict = json.loads(as_json(value), parse_constant=lambda nan_or_infinity: None)
    # Programs read JSON as UTF-8, and its own escapes are right in any encoding.
    is_utf8 = codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8"
    print(json.dumps(strict, ensure_ascii=not is_utf8))


def _aligned(name: str, values: list[object]) -> list[str]:
    # A time that is a number, such as a spreadsheet's serial date, needs all its digits.
    digits = 15 if name in ("start", "stop") else 6
    cells = [_printable(name), *(_shown(value, digits) for value in values)]
    width = max(map(len, cells))
    numbers = all(isinstance(value, int | float | None) for value in values)
    return [cell.rjust(width) if numbers else cell.ljust(width) for cell in cells]


def _shown(value: object, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        pairs = (f"{_shown(key)}={_shown(each)}" for key, each in value.items() if each is not None)
        return ", ".join(pairs)
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
