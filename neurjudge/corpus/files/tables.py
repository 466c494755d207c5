"""CSV, TSV and xlsx: rows under a header, which may stand below a title."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from neurjudge.cases import Place
from neurjudge.corpus.columns import Columns, listed
from neurjudge.corpus.files import Records
from neurjudge.corpus.files.json_files import NOT_TEXT
from neurjudge.corpus.files.text import LONGEST_LINE, is_garbled, text_lines
from neurjudge.errors import BadRecordError, NeurJudgeError

Row = Sequence[object]
_HEADER_ROWS = 30
_LONGEST_NOTE = 15
_SEPARATORS = "\t,;|，；"  # the tab first, so that a single column's commas stay in its text
_LARGEST_WORKBOOK = 2**30  # unpacked


def separator_of(head: str, columns: Columns) -> str | None:
    """The one that gives a header."""
    for line in islice(io.StringIO(head, newline=None), _HEADER_ROWS):
        headers = {mark: [cell.strip().strip('"') for cell in line.split(mark)] for mark in _SEPARATORS}
        if fitting := [mark for mark, cells in headers.items() if columns.is_header(cells)]:
            return max(fitting, key=lambda mark: len(headers[mark]))
    return None


def read_delimited(
    stream: IO[bytes], encoding: str, separator: str, name: object, columns: Columns
) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    lines = text_lines(stream, encoding, name, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)

    def rows() -> Iterator[Row]:
        start = 1
        try:
            for row in reader:
                start = reader.line_num + 1
                yield row
        except csv.Error as error:
            raise NeurJudgeError(
                f"The row that starts on line {start} of {name} has a stray or unclosed quote. "
                'Put its cell in quotes, and double each " inside.'
            ) from error

    return _under_header(rows(), name, "row", columns, delimited=True)


def read_workbook(stream: IO[bytes], name: object, columns: Columns) -> Records:
    """Every sheet that has a header."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > _LARGEST_WORKBOOK:
        raise NeurJudgeError(f"{name} unpacks to over the limit of 1 GB. Save it as CSV, which has no limit.")
    with warnings.catch_warnings(action="ignore"):  # about styles
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
    tops = {}
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state too few rows
        tops[sheet] = list(map(_names, islice(sheet.values, _HEADER_ROWS)))
    chosen = [sheet for sheet, top in tops.items() if any(map(columns.is_header, top))]
    if not chosen:
        raise no_header(name, [row for top in tops.values() for row in top])
    for sheet, top in tops.items():
        # Notes and totals have short cells. A long one may be a fact under a header that we do not know.
        if sheet not in chosen and any(len(cell) > _LONGEST_NOTE for row in top for cell in row):
            yield (
                Place(0, f"sheet {sheet.title}"),
                BadRecordError("it was not read, because no header names the facts"),
            )
    for sheet in chosen:
        rows = ([unescape(cell) if isinstance(cell, str) else cell for cell in row] for row in sheet.values)
        yield from _under_header(
            rows, name, f"sheet {sheet.title}, row" if len(sheets) > 1 else "row", columns
        )


def no_header(name: object, top: Iterable[Sequence[str]]) -> NeurJudgeError:
    widest = max(([cell for cell in row if cell] for row in top), key=len, default=[])
    if not widest:
        return NeurJudgeError(f"{name} holds no cases. Check that it is the right file.")
    return NeurJudgeError(
        f"{name} has no header that names the facts, such as fact or 案情 (it starts with {listed(widest)}). "
        "Add one, or give --columns fact=NAME."
    )


def _under_header(
    rows: Iterable[Row], name: object, unit: str, columns: Columns, delimited: bool = False
) -> Records:
    numbered = enumerate(rows, 1)
    header = next((names for _, row in numbered if columns.is_header(names := _names(row))), [])
    # A repeated name gets a space, so that both columns stay and are seen to be ambiguous.
    keys = [key + " " * header[:place].count(key) for place, key in enumerate(header)]
    for number, row in numbered:
        cells = _names(row)
        if not any(cells) or cells == header:  # joined files repeat their header
            continue
        if {"年", "月"} <= set(cells) and len(set(cells)) <= 4:
            raise NeurJudgeError(
                f"{name} has a second header, of 年 and 月, in {unit} {number}. "
                "Give one header, with 刑期（年） and 刑期（月）."
            )
        record: object = dict(zip(keys, chain(row, [None] * len(keys)), strict=False))
        if delimited and any(cells[len(header) :]):
            record = BadRecordError("it has more cells than the header; a cell with a separator needs quotes")
        elif any(map(is_garbled, cells)):
            record = BadRecordError(NOT_TEXT)
        yield Place(number, unit), record


def _names(row: Row) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]
