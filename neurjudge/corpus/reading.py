"""The one reader: cases from any file or folder, whole or in chunks that can be read in parallel."""

import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import IO

import pyarrow.parquet as pq

from neurjudge.cases import Case, Place, Reject
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.files import Records, papers
from neurjudge.corpus.files.json_files import LARGEST_DOCUMENT
from neurjudge.corpus.files.layout import Layout, explained
from neurjudge.corpus.records import flatten, parse_record
from neurjudge.errors import BadRecordError, NeurJudgeError
from neurjudge.storage import Location

CHUNK_BYTES = 32 * 2**20
_PACKING = 4  # about what gzip and xlsx make of cases
_RECORDS_CHECKED = 200


@dataclass(frozen=True)
class Chunk:
    """A whole file or folder, the lines that begin within a range of bytes, or some Parquet row groups."""

    file: Location
    layout: Layout
    columns: Columns
    size: int  # bytes, unpacked; for a packed file an estimate
    part: range | None = None

    def read(self, labelled: bool) -> Iterator[Case | Reject | None]:
        """Places count from the chunk's start. A blank line gives None, so that lines can be counted."""
        if self.layout.kind == "folder":
            yield from _parse(papers.read_folder(self.file), str(self.file), labelled, Columns())
            return
        with _open(self.file) as stream:
            records = self.layout.records(stream, str(self.file), self.columns, self.part)
            yield from _parse(records, str(self.file), labelled, self.columns)


def plan_chunks(file: Location, chunk_bytes: int = CHUNK_BYTES, columns: Columns = Columns()) -> list[Chunk]:
    whole = whole_file(file, columns)
    if not whole.layout.splittable:
        return [whole]
    if whole.layout.kind == "lines":
        edges = [*range(0, whole.size, chunk_bytes), whole.size]
        return [replace(whole, size=end - start, part=range(start, end)) for start, end in pairwise(edges)]

    chunks, start, size = [], 0, 0
    for end, group_size in enumerate(sizes := _row_group_sizes(file), 1):
        size += group_size
        if size >= chunk_bytes or end == len(sizes):
            chunks.append(replace(whole, size=size, part=range(start, end)))
            start, size = end, 0
    return chunks


def whole_file(file: Location, columns: Columns = Columns()) -> Chunk:
    """Fails at once where this is plainly not case data."""
    if not file.exists():
        raise NeurJudgeError(f"There is no file {file}. Check the path.")
    if file.is_folder():
        sizes = {name: size for name, size in file.file_sizes().items() if not papers.is_clutter(name)}
        if not any(name.lower().endswith(papers.SUFFIXES) for name in sizes):
            raise NeurJudgeError(f"{file} is a folder with no .txt or .docx documents. Give a file in it.")
        return Chunk(file, Layout("folder"), columns, sum(sizes.values()))
    with _open(file) as stream:
        layout = Layout.of(stream, str(file), columns)
    if layout.kind == "json" and file.size() > LARGEST_DOCUMENT:
        raise NeurJudgeError(
            f"{file} is one JSON document over the limit of {LARGEST_DOCUMENT >> 20} MB. "
            "Save it as JSON Lines, which has no limit."
        )
    size = sum(_row_group_sizes(file)) if layout.kind == "parquet" else file.size()
    return Chunk(file, layout, columns, size * (_PACKING if layout.gzipped or layout.kind == "xlsx" else 1))


def read_cases(file: Location, labelled: bool, columns: Columns = Columns()) -> Iterator[Case | Reject]:
    return filter(None, whole_file(file, columns).read(labelled))


def read_pipe(pipe: IO[bytes], name: str, columns: Columns = Columns()) -> Iterator[Case | Reject]:
    """Through a private file with no name, because most formats need to seek."""
    with tempfile.TemporaryFile() as stream:
        shutil.copyfileobj(pipe, stream)
        stream.seek(0)
        records = Layout.of(stream, name, columns).records(stream, name, columns)
        yield from filter(None, _parse(records, name, False, columns))


def check_mostly_good(name: object, good: int, bad: int, first: Reject | None) -> None:
    """A few bad records are set aside. Most of them bad means that the file is not what we think."""
    if first is not None and bad > good:
        raise NeurJudgeError(
            f"{bad:,} of {good + bad:,} records in {name} are not usable cases "
            f"({first.place}: {first.reason})."
        )
    if not good:
        raise NeurJudgeError(f"{name} holds no cases. Check that it is the right file.")


def _parse(records: Records, name: str, labelled: bool, columns: Columns) -> Iterator[Case | Reject | None]:
    first = list(islice(records, _RECORDS_CHECKED))
    _check_columns(first, name, labelled, columns)
    count = 0
    for place, record in chain(first, records):
        count += record is not None
        item = None if record is None else parse_record(record, place, count, labelled, columns)
        yield replace(item, id=place.unit) if isinstance(item, Reject) and not place.number else item


def _check_columns(
    first: Iterable[tuple[Place, object]], name: str, labelled: bool, columns: Columns
) -> None:
    """What no single record shows."""
    try:
        flats = [flatten(record) for _, record in first if isinstance(record, dict)]
        terms = [(key, str(flat[key])) for flat in flats if (key := columns.roles(flat).get("term"))]
    except BadRecordError:
        return  # reported with its place, when that record is parsed
    if flats:
        columns.check_present(dict.fromkeys(key for flat in flats for key in flat), name)
    keys, values = {key.lower() for key, _ in terms}, {value for _, value in terms}
    like_classes = len(terms) >= 10 and values <= set(map(str, range(11))) and not values <= set("0123456")
    if labelled and keys == {"term"} and like_classes and "term" not in dict(columns.given):
        raise NeurJudgeError(
            f"In {name}, `term` holds only 0 to 10, so it may be term classes. Give months; "
            "if these are months, say so with --columns term=term."
        )


def _open(file: Location) -> IO[bytes]:
    return io.BufferedReader(file.open(), 2**20)


def _row_group_sizes(file: Location) -> list[int]:
    with explained(str(file)), file.open() as stream:
        metadata = pq.read_metadata(stream)
    return [metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)]
