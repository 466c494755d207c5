"""The first pass of preparing: one chunk of a file is checked, cleaned and dealt into buckets.

A case's bucket comes from the hash of its fact. So copies of a fact meet in one bucket, whatever their
split, and sorting each bucket by that hash shuffles the whole set, with no more than a bucket in memory.
"""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import pyarrow as pa

from neurjudge.cases import Case, Place, Reject, Verdict
from neurjudge.config.settings import Segmenter
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.protocols import Protocol
from neurjudge.corpus.reading import CHUNK_BYTES, Chunk
from neurjudge.law import catalogue
from neurjudge.storage import Location

BAD_LINE = "bad line"
SPILL_SCHEMA = pa.schema(
    {
        "hash": pa.binary(16),
        "split": pa.string(),
        "short": pa.bool_(),
        # The Hub's column names, so that prepared files read like any other.
        "fact": pa.string(),
        "accusation": pa.list_(pa.string()),
        "relevant_articles": pa.list_(pa.int32()),
        "imprisonment": pa.int32(),
        "life_imprisonment": pa.bool_(),
        "death_penalty": pa.bool_(),
    }
)


@dataclass
class Scattered:
    """What one chunk held. Line numbers count from the chunk's start."""

    lines: int = 0
    spills: list[Location] = field(default_factory=list)
    uncatalogued: dict[str, Place] = field(default_factory=dict)  # labels, where each first stands
    first_reject: Reject | None = None
    read: Counter[str] = field(default_factory=Counter)  # by split
    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)  # by reason and split
    charges: Counter[str] = field(default_factory=Counter)  # where the protocol counts them
    articles: Counter[int] = field(default_factory=Counter)

    @property
    def bad(self) -> int:
        return sum(count for (reason, _), count in self.dropped.items() if reason == BAD_LINE)


@dataclass(frozen=True)
class Scatter:
    chunk: Chunk
    split: str | None  # None: decided by each fact's hash
    spill: Location
    buckets: int
    protocol: Protocol
    segmenter: Segmenter
    spill_bytes: int = CHUNK_BYTES

    @property
    def rejects(self) -> Location:
        return self.spill.parent / f"{self.spill.name}.rejects"

    def __call__(self) -> Scattered:
        result = Scattered()
        rows: defaultdict[int, list[tuple[object, ...]]] = defaultdict(list)
        held = 0
        with self.rejects.create() as rejects:
            for item in self.chunk.read(labelled=True):
                result.lines += 1
                checked = check_case(item) if isinstance(item, Case) else item
                if isinstance(checked, Reject):
                    result.first_reject = result.first_reject or checked
                    result.read[self.split or "train"] += 1
                    result.dropped[BAD_LINE, self.split or "train"] += 1
                    entry = [checked.place.number, checked.place.unit, checked.reason]
                    rejects.write(json.dumps(entry).encode() + b"\n")
                elif checked is not None and checked.verdict is not None:
                    self._deal(checked.fact, checked.verdict, rows, result)
                    for label in _uncatalogued(checked.verdict):
                        result.uncatalogued.setdefault(label, checked.place)
                    held += 2 * len(checked.fact)
                if held > self.spill_bytes:  # a file that cannot be cut into chunks
                    self._write(rows, result)
                    held = 0
        self._write(rows, result)
        return result

    def _deal(
        self, fact: str, verdict: Verdict, rows: defaultdict[int, list[tuple[object, ...]]], result: Scattered
    ) -> None:
        kept = self.protocol.trim(fact)
        digest = hash_fact(kept)
        split = self.split or split_by_hash(digest if kept is fact else hash_fact(fact))
        result.read[split] += 1
        if reason := self.protocol.reason_to_drop(fact, verdict):
            result.dropped[reason, split] += 1
            return
        charges, articles = list(dict.fromkeys(verdict.charges)), list(dict.fromkeys(verdict.articles))
        if split in self.protocol.counted_splits:
            result.charges.update(charges)
            result.articles.update(articles)
        short = self.protocol.too_short(kept, self.segmenter)
        bucket = int.from_bytes(digest[:4]) * self.buckets >> 32
        rows[bucket].append(
            (digest, split, short, kept, charges, articles, verdict.months, verdict.life, verdict.death)
        )

    def _write(self, rows: defaultdict[int, list[tuple[object, ...]]], result: Scattered) -> None:
        """One Arrow record batch for each bucket, so that a reader can fetch its own alone."""
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        result.spills.append(spill := self.spill.parent / f"{self.spill.name}-{len(result.spills)}.arrow")
        with spill.create() as file, pa.ipc.new_file(file, SPILL_SCHEMA, options=options) as writer:
            for bucket in range(self.buckets):
                columns = list(zip(*rows[bucket], strict=True)) or [()] * len(SPILL_SCHEMA)
                writer.write_batch(pa.record_batch(columns, schema=SPILL_SCHEMA))
        rows.clear()


def hash_fact(fact: str) -> bytes:
    return hashlib.blake2b(fact.encode(), digest_size=16).digest()


def split_by_hash(digest: bytes) -> str:
    """A tenth each for test and valid."""
    return {0: "test", 1: "valid"}.get(int(10 * hash_fraction(digest)), "train")


def hash_fraction(digest: bytes) -> float:
    """Uniform in [0, 1), from bytes that play no part in the order."""
    return int.from_bytes(digest[-4:]) / 2**32


def check_case(case: Case) -> Case | Reject:
    """The case with its fact cleaned."""
    fact = clean_fact(case.fact)
    return replace(case, fact=fact) if fact else case.rejected("fact is empty")


def _uncatalogued(verdict: Verdict) -> list[str]:
    charges = [name for name in verdict.charges if name not in catalogue.charges()]
    return charges + [str(number) for number in verdict.articles if number not in catalogue.articles()]
