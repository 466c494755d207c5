"""Preparing, from a source to a prepared folder. The caller decides where the tasks run."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from neurjudge.cases import Place
from neurjudge.config.settings import DataSettings, ProtocolName
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.download import cache_folder
from neurjudge.corpus.gather import CaseWriter, Gather, Gathered, Retokenize
from neurjudge.corpus.neutral import as_read
from neurjudge.corpus.phrase_learning import get_sample_size, learn_phrases
from neurjudge.corpus.phrases import PHRASES_FILE, PhraseTokenizer, SubwordTokenizer
from neurjudge.corpus.prepared import MANIFEST, REJECTS, Manifest, Prepared
from neurjudge.corpus.preprocessing import PREPROCESSING_VERSION
from neurjudge.corpus.protocols import Protocol
from neurjudge.corpus.reading import CHUNK_BYTES, check_mostly_good, plan_chunks
from neurjudge.corpus.scatter import Scatter, Scattered
from neurjudge.corpus.sources import SPLITS, Source, find_source, is_download
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.errors import NeurJudgeError
from neurjudge.progress import SILENT, Progress
from neurjudge.storage import Location

_STAGING = ".staging"
_VALID_SHARE, _MOST_VALID = 0.1, 20_000
_FEWEST_BUCKETS = 4

# Runs the tasks, anywhere and in any order, and returns their results in the order given.
# It gets their title, the tasks, and about how many bytes of cases they hold in all.
RunTasks = Callable[[str, Sequence[Callable[[], Any]], int], list[Any]]


@dataclass(frozen=True)
class Preparer:
    settings: DataSettings
    tokenizer: SubwordTokenizer | None
    run_tasks: RunTasks
    progress: Progress = SILENT
    one_machine: bool = True  # otherwise downloads are copied to where all nodes can read them
    chunk_bytes: int = CHUNK_BYTES
    phrase_count: int = 0  # to learn, unless the tokenizer has its phrases already

    def prepare(self, data: str, out: Location, replace_other: bool = False) -> Prepared:
        """Does only what is not yet done: `data` or `out` may be prepared already."""
        given = None if is_download(data) else Prepared.find(Location.parse(data))
        if given is None:
            if not is_download(data) and _is_unfinished(Location.parse(data)):
                raise NeurJudgeError(f"Preparing {data} was not finished. Run that command again.")
            source = find_source(data, self.settings.subset, self.progress)
            protocol = self.settings.protocol or ("paper" if source.official else "all")
            origin = source.fingerprint(self.settings.columns)
        else:
            protocol, origin = given.manifest.protocol, given.manifest.source
            if self.settings.protocol not in (None, protocol):
                raise NeurJudgeError(
                    f"{given.folder} was prepared under the protocol {protocol}. "
                    f"For {self.settings.protocol}, give the original files."
                )
            if self._suits(given.manifest):
                return given

        if existing := Prepared.find(out):
            difference = self._difference(existing.manifest, origin, protocol)
            if difference is None:
                return existing
            if not replace_other or out.holds(given.folder if given else source.root):
                raise NeurJudgeError(f"{out} was prepared {difference}. Choose another --out, or delete it.")
        elif out.exists() and (not out.is_folder() or (out.names() and not (out / _STAGING).exists())):
            raise NeurJudgeError(f"{out} exists and is not prepared data. Choose a new or empty --out.")

        # The marker lets a later run tell our unfinished work from a user's files.
        (out / _STAGING / "started").write_json({})
        for name in (MANIFEST, REJECTS, PHRASES_FILE, *SPLITS):
            (out / name).delete()
        writer = CaseWriter(out, self.settings.segmenter, self.tokenizer, self.settings.mask)
        if given is None:
            manifest = self._from_files(source, origin, Protocol(protocol), writer)
        else:
            names = [name for split in SPLITS for name in given.files(split)]
            readers = [partial(_read_facts, given, name) for name in given.files("train")]
            writer = self._add_phrases(writer, readers)
            size = sum(given.folder.file_sizes().values())
            self.run_tasks("Tokenizing", [Retokenize(given, name, writer) for name in names], size)
            manifest = replace(given.manifest, **self._describe_tokens(writer))
        prepared = Prepared(out, manifest)
        prepared.write_manifest()
        (out / _STAGING).delete()
        return prepared

    def _add_phrases(self, writer: CaseWriter, readers: Sequence[Callable[[], list[str]]]) -> CaseWriter:
        """Learn phrases from the first facts of `readers`, which are in hash order, and store them."""
        tokenizer = self.tokenizer
        if isinstance(tokenizer, PieceTokenizer) and self.phrase_count:
            self.progress.advance("Learning phrases", 0, 1)
            sample = islice((fact for read in readers for fact in read()), get_sample_size(self.phrase_count))
            facts = [as_read(fact, writer.mask) for fact in sample]
            tokenizer = learn_phrases(facts, tokenizer, self.phrase_count)
            self.progress.advance("Learning phrases", 1, 1)
        if isinstance(tokenizer, PhraseTokenizer):
            (writer.folder / PHRASES_FILE).write_text(tokenizer.serialize_phrases())
        return replace(writer, tokenizer=tokenizer)

    def _describe_tokens(self, writer: CaseWriter) -> dict[str, Any]:
        """Return the manifest's fields that say how `writer` made the `words` and `tokens` columns."""
        base, phrases = _get_fingerprints(writer.tokenizer)
        return {
            "segmenter": writer.segmenter,
            "mask": writer.mask,
            "preprocessing": PREPROCESSING_VERSION,
            "tokenizer": base,
            "phrases": phrases,
            "learned_phrase_limit": self.phrase_count if isinstance(self.tokenizer, PieceTokenizer) else 0,
        }

    def _suits(self, manifest: Manifest) -> bool:
        expected = (self.settings.segmenter, self.settings.mask, PREPROCESSING_VERSION)
        if (manifest.segmenter, manifest.mask, manifest.preprocessing) != expected:
            return False
        base, phrases = _get_fingerprints(self.tokenizer)
        if isinstance(self.tokenizer, PieceTokenizer) and self.phrase_count:
            return (manifest.tokenizer, manifest.learned_phrase_limit) == (base, self.phrase_count)
        return base is None or (manifest.tokenizer, manifest.phrases) == (base, phrases)

    def _difference(self, manifest: Manifest, origin: str, protocol: ProtocolName) -> str | None:
        if manifest.source != origin:
            return "from other data or columns"
        if manifest.protocol != protocol:
            return f"under the protocol {manifest.protocol}"
        return (
            None
            if self._suits(manifest)
            else "with another tokenizer, encoder.phrases, segmenter or data.mask"
        )

    def _from_files(self, source: Source, origin: str, protocol: Protocol, writer: CaseWriter) -> Manifest:
        staging = writer.folder / _STAGING
        files = source.locations()
        downloaded = source.root.path.startswith(cache_folder().as_posix())
        if source.is_zip or (downloaded and not self.one_machine):
            files = source.copy_to(staging, self.progress)

        columns = Columns.parse(self.settings.columns)
        chunks = [
            (name, part)
            for name, file in files.items()
            for part in plan_chunks(file, self.chunk_bytes, columns)
        ]
        size = sum(chunk.size for _, chunk in chunks)
        buckets = max(_FEWEST_BUCKETS, math.ceil(size / self.chunk_bytes))
        scatters = [
            Scatter(
                chunk,
                source.files[name],
                staging / str(n),
                buckets,
                protocol,
                writer.segmenter,
                self.chunk_bytes,
            )
            for n, (name, chunk) in enumerate(chunks)
        ]
        scattered: list[Scattered] = self.run_tasks("Reading", scatters, size)
        by_file: dict[str, list[tuple[Scatter, Scattered]]] = {name: [] for name in files}
        for (name, _), task, result in zip(chunks, scatters, scattered, strict=True):
            by_file[name].append((task, result))
        self._report_rejects(by_file, writer.folder / REJECTS)

        read = _total(part.read for part in scattered)
        has_valid = not {"valid", None}.isdisjoint(source.files.values())
        valid_share = 0.0 if has_valid else min(_VALID_SHARE, _MOST_VALID / read["train"])
        charges = protocol.frequent(_total(part.charges for part in scattered))
        articles = protocol.frequent(_total(part.articles for part in scattered))
        spills = [spill for part in scattered for spill in part.spills]
        gathers = [
            Gather(n, spills, protocol, charges, articles, valid_share, writer) for n in range(buckets)
        ]
        writer = self._add_phrases(writer, [gather.read_training_facts for gather in gathers])
        gathers = [replace(gather, writer=writer) for gather in gathers]
        gathered: list[Gathered] = self.run_tasks("Segmenting and tokenizing", gathers, size)

        dropped: dict[str, dict[str, int]] = {}
        steps = [part.dropped for part in scattered] + [part.dropped for part in gathered]
        for (reason, split), count in _total(steps).items():
            dropped.setdefault(reason, {})[split] = count
        manifest = Manifest(
            fingerprint=f"{sum(part.checksum for part in gathered) % 2**64:016x}",
            source=origin,
            official=source.official,
            protocol=protocol.name,
            read=dict(read),
            dropped=dropped,
            duplicates_kept=dict(_total(part.duplicates_kept for part in gathered)),
            files={s: {k: n for part in gathered for k, n in part.files.get(s, {}).items()} for s in SPLITS},
            charges=dict(_total(part.charges for part in gathered).most_common()),
            articles={str(k): n for k, n in _total(part.articles for part in gathered).most_common()},
            lacking=dict(_total(part.lacking for part in gathered)),
            uncatalogued=_first_places(by_file),
            **self._describe_tokens(writer),
        )
        for split in ("train", "valid"):
            if not manifest.count(split):
                alternative = "" if protocol.name == "all" else ", or set data.protocol=all"
                raise NeurJudgeError(
                    f"No {split} cases are left of the {read.total():,} read under the protocol "
                    f"{protocol.name}. Give more cases{alternative}."
                )
        return manifest

    def _report_rejects(self, by_file: dict[str, list[tuple[Scatter, Scattered]]], rejects: Location) -> None:
        """Only now are line numbers known: each chunk counted from its own start."""
        tallies = []
        with rejects.create() as out:
            for name, parts in by_file.items():
                offset, first = 0, None
                for task, result in parts:
                    if first is None and result.first_reject:
                        first = replace(result.first_reject, place=result.first_reject.place.after(offset))
                    with task.rejects.open() as file:
                        for number, unit, reason in map(json.loads, file.read().splitlines()):
                            entry = {
                                "file": name,
                                "at": str(Place(number, unit).after(offset)),
                                "reason": reason,
                            }
                            out.write(json.dumps(entry, ensure_ascii=False).encode() + b"\n")
                    offset += result.lines
                bad = sum(result.bad for _, result in parts)
                tallies.append((name, sum(result.read.total() for _, result in parts) - bad, bad, first))
        for name, good, bad, first in tallies:
            check_mostly_good(name, good, bad, first)
            if first:
                self.progress.say(
                    f"{name}: set aside {bad:,} bad of {good + bad:,} records ({first.place}: "
                    f"{first.reason}). All are listed in {rejects}."
                )


def _first_places(by_file: dict[str, list[tuple[Scatter, Scattered]]]) -> dict[str, str]:
    places: dict[str, str] = {}
    for name, parts in by_file.items():
        offset = 0
        for _, result in parts:
            for label, place in result.uncatalogued.items():
                places.setdefault(label, f"{name}, {place.after(offset)}")
            offset += result.lines
    return places


def _get_fingerprints(tokenizer: SubwordTokenizer | None) -> tuple[str | None, str | None]:
    """Return those of the base tokenizer and of the phrases."""
    if isinstance(tokenizer, PhraseTokenizer):
        return tokenizer.base.fingerprint, tokenizer.fingerprint
    return tokenizer.fingerprint if tokenizer else None, None


def _read_facts(prepared: Prepared, name: str) -> list[str]:
    return prepared.table([name], ["fact"])["fact"].to_pylist()


def _is_unfinished(folder: Location) -> bool:
    return folder.is_folder() and (folder / _STAGING / "started").exists()


def _total[Key](counters: Iterable[Counter[Key]]) -> Counter[Key]:
    return sum(counters, Counter())
