"""Manifests of any format, as rows of cells under column names."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from everlearn.datasets import names
from everlearn.datasets.columns import KNOWN, plain, usual
from everlearn.datasets.rows import Notes, Unusable
from everlearn.domain.limits import MIB, Limits

Record = dict[str, Any]
Line = tuple[int, list[str]]
HEADER_WITHIN = 50


@dataclass(eq=False)
class Table:
    file: str
    part: str = ""  # the sheet, or the key of a JSON object
    unit: str = "row"
    columns: dict[str, None] = field(default_factory=dict)
    rows: list[tuple[int, Record]] = field(default_factory=list)
    numbered_answers: bool = False  # an answer is the place of a choice, from 0

    @property
    def name(self) -> str:
        return f"{self.file} [{self.part}]" if self.part else self.file

    def source(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def add(self, number: int, record: Record) -> None:
        if not record.keys() <= self.columns.keys():
            self.columns |= dict.fromkeys(record)
        self.rows.append((number, record))


def read_tables(name: str, file: Path, limits: Limits, notes: Notes) -> list[Table]:
    """Raises `Unusable` if the file cannot be read at all."""
    try:
        if names.suffix(name) == ".xlsx":
            from everlearn.datasets.workbooks import sheets

            return [
                _under_header(Table(name, title), lines, limits, notes)
                for title, lines in sheets(file, limits) or [("", [])]
            ]
        if names.suffix(name) in (".csv", ".tsv"):
            return [_under_header(Table(name), _delimited(file, limits), limits, notes)]
        return _json(name, file.read_text(encoding="utf-8-sig"), limits, notes)
    except UnicodeError as error:
        raise Unusable("It is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error


def _delimited(file: Path, limits: Limits) -> Iterator[Line]:
    with file.open(encoding="utf-8-sig", newline="") as stream:
        # Not csv.Sniffer: titles mislead it, and its patterns take quadratic time.
        start = stream.read(2**15).splitlines()[:HEADER_WITHIN]
        delimiter = max(",;\t|", key=lambda mark: _fit(start, mark))
        stream.seek(0)
        values = lines = 0
        for block in iter(partial(stream.read, MIB), ""):
            values += block.count(delimiter)
            lines += max(map(block.count, "\r\n"))
        limits.check("manifest_values", values, "values in a table")
        limits.check("entries", lines - 1, "rows in the manifests")
        stream.seek(0)
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield from enumerate(reader, 1)
        except csv.Error as error:
            raise Unusable(
                f"It stops being CSV by line {reader.line_num} ({error}). "
                "Look for a quote that is not closed, or not doubled inside a cell."
            ) from error


def _fit(lines: list[str], delimiter: str) -> tuple[int, int]:
    rows = [cells for line in lines for cells in csv.reader([line], delimiter=delimiter)]
    rows = [cells for cells in rows if len(cells) > 1]
    return max(map(_known_names, rows), default=0), len(rows)


def _known_names(cells: list[str]) -> int:
    return sum(plain(cell) in KNOWN for cell in cells)


def _names_a_file(cells: list[str]) -> bool:
    return any(names.suffix(cell.strip()) in names.MEDIA for cell in cells)


def _header(start: list[Line]) -> Line | None:
    """Among the lines above the data, the one with most known names, else the last full one."""
    above = start[: next((n for n, line in enumerate(start) if _names_a_file(line[1])), None)]
    above = [line for line in above if sum(bool(cell.strip()) for cell in line[1]) > 1]
    if not above:
        return None
    best = max(above, key=lambda line: _known_names(line[1]))
    if _known_names(best[1]) > 1:
        return best
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in above]
    return above[widths.index(max(widths))]


def _under_header(table: Table, lines: Iterable[Line], limits: Limits, notes: Notes) -> Table:
    filled = (line for line in lines if any(cell.strip() for cell in line[1]))
    start = list(islice(filled, HEADER_WITHIN))
    top, header = _header(start) or (0, [""] * max((len(cells) for _, cells in start), default=0))
    limits.check("columns", len(header), f"columns in {table.name}")
    uses = Counter(header)
    columns = [
        cell if cell.strip() and uses[cell] == 1 else f"{cell} (column {n})".strip()
        for n, cell in enumerate(header, 1)
    ]
    for number, cells in chain(start, filled):
        if number < top:
            notes.skip(table.source(number), "It stands above the header.")
        elif any(cell.strip() for cell in cells[len(columns) :]):
            notes.skip(table.source(number), "It has more cells than the header. Quote its text.")
        elif cells != header:
            record = zip(columns, cells, strict=False)
            table.add(number, {column: cell for column, cell in record if cell.strip()})
    return table


def _only_the_answer(record: Record) -> Any:
    # VQAv2 has four million of these; the answer is all that is used.
    return record["answer"] if "answer_confidence" in record and "answer" in record else record


# `1.0` stays as it was written, and pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(
    parse_float=str, parse_constant=lambda _: None, object_hook=_only_the_answer
)


def _json(name: str, text: str, limits: Limits, notes: Notes) -> list[Table]:
    # Counted before parsing, since a parsed value takes many times the room of its text.
    limits.check("manifest_values", text.count(","), "values in a table")
    limits.check("entries", (text.count("[") + text.count("{")) // 4, "rows in the manifests")
    try:
        document = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        if names.suffix(name) == ".json" and "Extra data" not in str(error):
            raise Unusable(f"It is not JSON ({error}). Mend it there.") from error
        limits.check("entries", text.count("\n") - 1, "rows in the manifests")
        return [_of_records(Table(name, unit="line"), _json_lines(text), limits, notes)]
    parts = _parts(name, document)
    limits.check("entries", sum(map(len, parts.values())), "rows in the manifests")
    return [
        _of_records(Table(name, names.clean(key)[:200]), enumerate(records, 1), limits, notes)
        for key, records in parts.items()
    ]


def _json_lines(text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, _DECODER.decode(line.strip("\ufeff, "))
            except (ValueError, RecursionError):
                yield number, None


def _parts(name: str, document: Any) -> dict[str, list[Any]]:
    """The lists of records in a JSON document, by the key that each stands under."""
    if not isinstance(document, dict):
        return {"": document if isinstance(document, list) else [document]}
    if re.search("description[^/]*$", name, re.IGNORECASE):
        return {"": [{"label": key, "description": text} for key, text in document.items()]}
    if _names_a_file(list(islice(document, 1))):
        cells = ((key, v if isinstance(v, dict) else {"label": v}) for key, v in document.items())
        return {"": [{"image": key, **rest} for key, rest in cells]}
    lists = {
        key: records
        for key, records in document.items()
        if isinstance(records, list) and records and isinstance(records[0], dict)
    }
    is_one_row = any(isinstance(document[key], str) for key in usual("image", document))
    # Any other object, such as a file of settings, is one row with no columns.
    return {"": [document]} if is_one_row else lists or {"": [{}]}


def _of_records(
    table: Table, records: Iterable[tuple[int, Any]], limits: Limits, notes: Notes
) -> Table:
    strays = []
    for number, record in records:
        if isinstance(record, dict):
            table.add(number, record)
        else:
            strays.append(number)
    if table.rows or table.unit == "line":
        for number in strays:
            notes.skip(table.source(number), "It is not a whole JSON object.")
    if len(table.columns) > limits.columns:  # a mapping of some other kind
        table.columns.clear()
    return table
