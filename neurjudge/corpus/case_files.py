"""Cases to judge in bulk, described so that any process on this machine can read them."""

from collections.abc import Iterator
from dataclasses import dataclass

from neurjudge.cases import Case, Reject
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.reading import Chunk, whole_file
from neurjudge.errors import NeurJudgeError
from neurjudge.storage import Location

_BYTES_OF_A_CASE = 1350  # as JSON. A prepared case is larger, because it holds its words and tokens too


@dataclass(frozen=True)
class CaseFiles:
    files: tuple[Chunk, ...]
    labelled: bool
    size: int  # about how many bytes of cases

    def __iter__(self) -> Iterator[Case | Reject]:
        for file in self.files:
            yield from filter(None, file.read(self.labelled))


def cases_in(location: Location, labelled: bool, columns: Columns = Columns()) -> CaseFiles:
    file = whole_file(location, columns)
    return CaseFiles((file,), labelled, file.size)


def labelled_cases(name: str, columns: Columns = Columns(), split: str = "test") -> CaseFiles:
    """The cases of a file, or that split of a prepared folder."""
    location = Location.parse(name)
    if not (prepared := Prepared.find(location)):
        return cases_in(location, True, columns)
    if not prepared.files(split):
        raise NeurJudgeError(f"{location} has no {split} split. Give a file of labelled cases.")
    files = tuple(whole_file(location / file) for file in prepared.files(split))
    return CaseFiles(files, True, prepared.manifest.count(split) * _BYTES_OF_A_CASE)
