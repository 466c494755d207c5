"""The prepared folder: shuffled Parquet files for each split, and a manifest written last."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from neurjudge.cases import Case, Reject
from neurjudge.config.settings import ProtocolName, Segmenter
from neurjudge.corpus.phrases import PHRASES_FILE, PhraseTokenizer, SubwordTokenizer
from neurjudge.corpus.preprocessing import FORMAT_1_PREPROCESSING_VERSION, check_preprocessing_version
from neurjudge.corpus.reading import read_cases
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.errors import NeurJudgeError, check_format, first_line
from neurjudge.storage import Location

FORMAT = 2
MANIFEST = "manifest.json"
REJECTS = "rejects.jsonl"


@dataclass(frozen=True)
class Manifest:
    fingerprint: str  # of the cases and their splits, whatever files they came from
    source: str  # a fingerprint of the files' bytes
    official: str | None
    protocol: ProtocolName
    segmenter: Segmenter
    tokenizer: str | None  # the fingerprint of the tokenizer that made the `tokens` column
    read: dict[str, int]  # by split
    dropped: dict[str, dict[str, int]]  # by reason, then split
    duplicates_kept: dict[str, int]
    files: dict[str, dict[str, int]]  # by split, then name: the number of cases
    charges: dict[str, int]  # training cases for each label
    articles: dict[str, int]
    mask: bool  # whether `words` and `tokens` are of masked text
    lacking: dict[str, int]  # training cases without a label, by task
    uncatalogued: dict[str, str]  # labels that the catalogue lacks, and where each first stands
    preprocessing: int = FORMAT_1_PREPROCESSING_VERSION
    phrases: str | None = None  # the fingerprint of the phrases in the `tokens` column
    learned_phrase_limit: int = 0  # encoder.phrases, if the phrases were learned from these cases

    def count(self, split: str) -> int:
        return sum(self.files.get(split, {}).values())


@dataclass(frozen=True)
class Prepared:
    folder: Location
    manifest: Manifest

    @classmethod
    def find(cls, folder: Location) -> Self | None:
        if not folder.is_folder() or not (folder / MANIFEST).exists():
            return None
        content = (folder / MANIFEST).read_json()
        if not isinstance(content, dict) or "neurjudge_data" not in content:
            return None
        check_format(content.pop("neurjudge_data"), FORMAT, f"The prepared data in {folder}")
        manifest = Manifest(**content)
        check_preprocessing_version(manifest.preprocessing, f"The prepared data in {folder}")
        return cls(folder, manifest)

    def load_tokenizer(self, requested: SubwordTokenizer | None) -> SubwordTokenizer | None:
        """Return the tokenizer that was `requested` for preparing, with the phrases that were learned."""
        if not isinstance(requested, PieceTokenizer) or self.manifest.phrases is None:
            return requested
        if (self.folder / PHRASES_FILE).exists():
            tokenizer = PhraseTokenizer.load(self.folder, requested)
            if tokenizer.fingerprint == self.manifest.phrases:
                return tokenizer
        raise NeurJudgeError(
            f"The prepared data in {self.folder} is damaged ({PHRASES_FILE} is missing or changed). "
            "Delete it and prepare it again."
        )

    def write_manifest(self) -> None:
        (self.folder / MANIFEST).write_json({"neurjudge_data": FORMAT, **asdict(self.manifest)})

    def files(self, split: str) -> list[str]:
        return list(self.manifest.files.get(split, {}))

    def thinned(self, share: float) -> Self:
        """With only this share of the training cases. They are shuffled, so the first ones are a sample."""
        if share == 1:
            return self
        wanted, kept = math.ceil(share * self.manifest.count("train")), {}
        for name, cases in self.manifest.files["train"].items():
            if wanted > 0:
                kept[name] = min(cases, wanted)
            wanted -= cases
        files, fingerprint = self.manifest.files | {"train": kept}, f"{self.manifest.fingerprint}*{share:g}"
        return replace(self, manifest=replace(self.manifest, files=files, fingerprint=fingerprint))

    def table(self, names: Sequence[str], columns: Sequence[str] | None = None) -> pa.Table:
        try:
            tables = [pq.ParquetFile((self.folder / name).open()).read(columns) for name in names]
        except pa.ArrowInvalid as error:
            raise NeurJudgeError(
                f"The prepared data in {self.folder} is damaged ({first_line(error)}). "
                "Delete it and prepare it again."
            ) from error
        limits = self.manifest.files["train"]
        return pa.concat_tables(table[: limits.get(name)] for name, table in zip(names, tables, strict=True))

    def cases(self, split: str) -> Iterator[Case | Reject]:
        for name in self.files(split):
            yield from read_cases(self.folder / name, labelled=True)


def is_format_1(directory: str) -> bool:
    """Whether `directory` holds prepared data of format 1."""
    location = Location.parse(directory)
    return bool(Prepared.find(location)) and (location / MANIFEST).read_json()["neurjudge_data"] == 1
