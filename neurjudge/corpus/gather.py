"""The second pass of preparing: one bucket is filtered, shuffled, segmented, tokenized and written."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from neurjudge.config.settings import Segmenter
from neurjudge.corpus.neutral import as_read
from neurjudge.corpus.phrases import SubwordTokenizer
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.protocols import RARE_LABEL, TOO_SHORT, Protocol
from neurjudge.corpus.scatter import SPILL_SCHEMA, hash_fraction
from neurjudge.corpus.segmenting import segment
from neurjudge.corpus.tokenizing import TOKENS, WORDS
from neurjudge.storage import Location

DUPLICATE = "duplicate"
HELD_OUT = "also in valid or test"
CASE_SCHEMA = pa.schema([*list(SPILL_SCHEMA)[3:], ("id", pa.string()), ("duplicate", pa.bool_())])
_ROW_GROUP = 1024

Row = dict[str, Any]


@dataclass
class Gathered:
    files: dict[str, dict[str, int]] = field(default_factory=dict)  # by split, then name
    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)  # by reason and split
    duplicates_kept: Counter[str] = field(default_factory=Counter)
    charges: Counter[str] = field(default_factory=Counter)  # in the training cases
    articles: Counter[int] = field(default_factory=Counter)
    lacking: Counter[str] = field(default_factory=Counter)  # training cases without a label, by task
    checksum: int = 0  # a sum over the cases, so it does not depend on how they were chunked


@dataclass(frozen=True)
class CaseWriter:
    folder: Location
    segmenter: Segmenter
    tokenizer: SubwordTokenizer | None
    mask: bool

    def write(self, name: str, cases: pa.Table) -> None:
        schema = CASE_SCHEMA.append(pa.field("words", WORDS))
        if self.tokenizer:
            schema = schema.append(pa.field("tokens", TOKENS))
        with (self.folder / name).create() as file, pq.ParquetWriter(file, schema, compression="zstd") as out:
            for batch in cases.to_batches(_ROW_GROUP):
                # A fact with nothing else left stays whole, because an encoder needs a token.
                facts = [as_read(fact, self.mask) or fact for fact in batch["fact"].to_pylist()]
                columns = [*batch.columns, pa.array(segment(facts, self.segmenter), WORDS)]
                if self.tokenizer:
                    columns.append(self.tokenizer.split(facts))
                out.write_batch(pa.record_batch(columns, schema=schema))


@dataclass(frozen=True)
class Retokenize:
    """A prepared file again, for another tokenizer, segmenter or masking."""

    prepared: Prepared
    name: str
    writer: CaseWriter

    def __call__(self) -> None:
        self.writer.write(self.name, self.prepared.table([self.name], CASE_SCHEMA.names))


@dataclass(frozen=True)
class Gather:
    bucket: int
    spills: list[Location]
    protocol: Protocol
    charges: frozenset[str] | None  # the labels to keep, or None for all
    articles: frozenset[int] | None
    valid_share: float  # of the training cases, where the source has no validation split
    writer: CaseWriter

    def __call__(self) -> Gathered:
        result = Gathered()
        for split, rows in self._select_rows(result).items():
            for row in rows:
                _count(row, result)
            name = f"{split}/part-{self.bucket:05}.parquet"
            self.writer.write(name, pa.Table.from_pylist(rows, CASE_SCHEMA))
            result.files[split] = {name: len(rows)}
        return result

    def read_training_facts(self) -> list[str]:
        return [row["fact"] for row in self._select_rows(Gathered())["train"]]

    def _select_rows(self, result: Gathered) -> defaultdict[str, list[Row]]:
        """Return the bucket's cases by split, in hash order. Count the dropped ones in `result`."""
        copies: defaultdict[bytes, list[Row]] = defaultdict(list)
        for spill in self.spills:
            with spill.open() as file:
                rows = pa.ipc.open_file(file).get_batch(self.bucket).to_pylist()
            for row in rows:
                if reason := self._reason_to_drop(row):
                    result.dropped[reason, row["split"]] += 1
                else:
                    copies[row["hash"]].append(row)

        kept: defaultdict[str, list[Row]] = defaultdict(list)
        for digest in sorted(copies):
            for row in self._settle_copies(copies[digest], result):
                if row["split"] == "train" and hash_fraction(digest) < self.valid_share:
                    row["split"] = "valid"
                kept[row["split"]].append(row | {"id": digest[:8].hex()})
        return kept

    def _reason_to_drop(self, row: Row) -> str | None:
        for frequent, column in ((self.charges, "accusation"), (self.articles, "relevant_articles")):
            if frequent is not None and not frequent.issuperset(row[column]):
                return RARE_LABEL
        return TOO_SHORT if row["short"] else None

    def _settle_copies(self, rows: list[Row], result: Gathered) -> list[Row]:
        """All the rows with one fact, in the order of the files."""
        if self.protocol.keeps_duplicates:
            # Marked where the model will have met the fact already: training comes before testing.
            rows.sort(key=lambda row: ("train", "valid", "test").index(row["split"]))
            return [row | {"duplicate": place > 0} for place, row in enumerate(rows)]
        first, *others = sorted(rows, key=lambda row: ("test", "valid", "train").index(row["split"]))
        for row in others:
            result.dropped[DUPLICATE if row["split"] == first["split"] else HELD_OUT, row["split"]] += 1
        return [first | {"duplicate": False}]


def _count(row: Row, result: Gathered) -> None:
    content = repr([row[name] for name in SPILL_SCHEMA.names if name != "fact"])
    result.checksum += int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest())
    result.duplicates_kept[row["split"]] += row["duplicate"]
    if row["split"] == "train":
        result.charges.update(row["accusation"])
        result.articles.update(row["relevant_articles"])
        result.lacking["charge"] += not row["accusation"]
        result.lacking["article"] += not row["relevant_articles"]
        result.lacking["term"] += row["imprisonment"] is None
