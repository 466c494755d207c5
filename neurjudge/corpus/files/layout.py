"""What kind of file this is, from its first bytes, and its records."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Literal, Self, cast
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

from neurjudge.cases import Place
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.files import Records, json_files, papers, tables
from neurjudge.corpus.files.text import HEAD_BYTES, encoding_of, text_lines
from neurjudge.errors import NeurJudgeError, first_line

Kind = Literal["lines", "json", "table", "xlsx", "parquet", "txt", "docx", "folder"]
JSON_SUFFIXES, TABLE_SUFFIXES = (".json", ".jsonl", ".ndjson"), (".csv", ".tsv", ".xlsx")
_DERIVED_COLUMNS = ("words", "tokens")  # prepared data has them, and no case needs them
_NOT_CASES = {
    b"version https://git-lfs": "a Git LFS pointer, and not the data. Fetch that with `git lfs pull`",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as plain .xlsx or .docx",
    b"%pdf": "a PDF. Save its text as .txt or .docx",
    b"{\\rtf": "RTF. Save it as .txt or .docx",
    b"<!doctype html": "a web page, perhaps from a failed download. Download the data itself",
    b"<html": "a web page, perhaps from a failed download. Download the data itself",
}


@dataclass(frozen=True)
class Layout:
    kind: Kind
    encoding: str = ""
    separator: str = ""
    gzipped: bool = False

    @classmethod
    def of(cls, stream: IO[bytes], name: str, columns: Columns) -> Self:
        with explained(name):
            gzipped = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            head = _unpacked(stream, gzipped).read(HEAD_BYTES)
            suffixed = name.lower().removesuffix(".gz")
            for start, what in _NOT_CASES.items():
                if head[:100].lstrip().lower().startswith(start):
                    raise NeurJudgeError(f"{name} is {what}.")
            if head.startswith((b"PAR1", b"PK\x03\x04")) and gzipped:
                raise NeurJudgeError(f"{name} is packed twice. Unpack it with gunzip.")
            if head.startswith(b"PAR1"):
                return cls("parquet")
            if head.startswith(b"PK\x03\x04"):
                parts = zipfile.ZipFile(stream).namelist()
                if papers.WORD_BODY not in parts and "xl/workbook.xml" not in parts:
                    raise NeurJudgeError(f"{name} is a zip, and neither .xlsx nor .docx. Unpack it.")
                return cls("docx" if papers.WORD_BODY in parts else "xlsx")

        encoding = encoding_of(head)
        text = head.decode(encoding, "replace").lstrip("\ufeff").lstrip()
        if not text:
            raise NeurJudgeError(f"{name} is empty, so it holds no cases. Check that it is the right file.")
        if suffixed.endswith(JSON_SUFFIXES) or text.startswith(("{", "[{", '["', "[\n", "[\r", "[ ")):
            return cls(
                "json" if json_files.is_one_document(text, columns) else "lines", encoding, "", gzipped
            )
        separator = tables.separator_of(text, columns)
        if separator and (
            suffixed.endswith(TABLE_SUFFIXES) or not papers.is_headed_document(text, separator)
        ):
            return cls("table", encoding, separator, gzipped)
        if "\0" in text or text.count("\ufffd") > len(text) / 10:
            raise NeurJudgeError(f"{name} is {json_files.NOT_TEXT}, nor .xlsx, .docx or Parquet.")
        if suffixed.endswith(TABLE_SUFFIXES) or columns.given:
            first = text.splitlines()[0][:1000]
            raise tables.no_header(name, [next(csv.reader([first], delimiter=mark)) for mark in ",\t;"])
        return cls("txt", encoding, "", gzipped)

    @property
    def splittable(self) -> bool:
        """Into ranges of bytes or of row groups."""
        return self.kind in ("lines", "parquet") and not self.gzipped and self.encoding != "utf_16"

    def records(self, stream: IO[bytes], name: str, columns: Columns, part: range | None = None) -> Records:
        stream.seek(0)
        with explained(name):
            stream = _unpacked(stream, self.gzipped)
            match self.kind:
                case "parquet":
                    yield from _read_parquet(stream, part)
                case "lines" if part:
                    lines = json_files.lines_within(stream, part.start, part.stop, self.encoding, name)
                    yield from json_files.read_lines(lines)
                case "lines":
                    yield from json_files.read_lines(text_lines(stream, self.encoding, name, newline="\n"))
                case "json":
                    yield from json_files.read_document(stream, self.encoding, name, columns)
                case "table":
                    yield from tables.read_delimited(stream, self.encoding, self.separator, name, columns)
                case "xlsx":
                    try:
                        yield from tables.read_workbook(stream, name, columns)
                    except (KeyError, TypeError, ValueError) as error:
                        raise NeurJudgeError(
                            f"{name} cannot be read ({first_line(error)}). Save it again, or as CSV."
                        ) from error
                case _:
                    title = name.rpartition("/")[2]
                    yield Place(0, title), papers.read_document(stream, title, word=self.kind == "docx")


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, zipfile.BadZipFile, OSError, zlib.error, EOFError) as error:
        raise NeurJudgeError(
            f"{name} is not a whole file, or cannot be read ({first_line(error)}). Copy it again."
        ) from error
    except ElementTree.ParseError as error:
        raise NeurJudgeError(f"{name} is damaged ({first_line(error)}). Save it again.") from error
    except UnicodeError as error:
        raise NeurJudgeError(f"{name} holds damaged text ({first_line(error)}). Save it again.") from error


def _unpacked(stream: IO[bytes], gzipped: bool) -> IO[bytes]:
    return cast(IO[bytes], io.BufferedReader(gzip.GzipFile(fileobj=stream), 2**20)) if gzipped else stream


def _read_parquet(stream: IO[bytes], groups: range | None) -> Records:
    file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)  # a huge row group is not read at once
    names = [name for name in file.schema_arrow.names if name not in _DERIVED_COLUMNS]
    rows = (row for batch in file.iter_batches(1024, groups, names) for row in batch.to_pylist())
    return ((Place(number, "row"), row) for number, row in enumerate(rows, 1))
