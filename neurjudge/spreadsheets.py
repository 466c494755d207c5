"""Tables that open in Excel with Chinese intact, and with no cell taken for a formula."""

import codecs
import csv
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

Row = Sequence[object]
_SHEET_ROWS = 2**20 - 1  # below the header


def write_csv(file: IO[bytes], header: Row, rows: Iterable[Row]) -> None:
    file.write(codecs.BOM_UTF8)  # without it Excel reads the local code page
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(header)
    writer.writerows([_inert(cell) for cell in row] for row in rows)


def write_xlsx(file: IO[bytes], header: Row, rows: Iterable[Row]) -> None:
    """Rows beyond a sheet's limit continue on the next."""
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as folder:  # rows wait there, and must not outlive a failure
        whole = Path(folder) / "whole.xlsx"
        book = Workbook(whole, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        bold = book.add_format({"bold": True})
        for number, row in enumerate(rows):
            if number % _SHEET_ROWS == 0:
                sheet = book.add_worksheet()
                sheet.set_column(0, len(header) - 1, 19)
                sheet.freeze_panes(1, 0)
                sheet.write_row(0, 0, header, bold)
            for column, cell in enumerate(row):
                if cell not in (None, ""):
                    write = sheet.write_string if isinstance(cell, str) else sheet.write_number
                    write(number % _SHEET_ROWS + 1, column, cell)
        book.close()
        with whole.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _inert(cell: object) -> object:
    """CSV has no way to say "text", so a leading apostrophe does."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{cell}" if risky else cell
