"""What is in a data set before anything is dropped, and what in it could mislead a model or a score."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurjudge.cases import Case, Place, Reject
from neurjudge.config.settings import Settings
from neurjudge.corpus.reading import Chunk, check_mostly_good
from neurjudge.corpus.scatter import check_case, hash_fact, split_by_hash
from neurjudge.corpus.sources import SPLITS
from neurjudge.corpus.tokenizing import Tokenizer
from neurjudge.law import catalogue
from neurjudge.law.terms import TERM_LABELS, known_term

THIN = 20  # training cases
_BAD_LINES_LISTED = 100
_RECOMMENDATION = re.compile("量刑建议|建议[^。;]{0,40}?(?:判处|量刑|处以|有期徒刑|拘役|缓刑)")
_OFFENCE = re.compile("(?=(?:构成|涉嫌|[以犯])([^,。;:罪]{2,30})罪)")

Pair = tuple[str, tuple[int, ...]]  # a charge, and the articles cited for it


@dataclass
class Tally:
    """The cases of one split."""

    hashes: list[int] = field(default_factory=list)
    lengths: Counter[int] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    labels: Counter[tuple[tuple[str, ...], tuple[int, ...], tuple[str, ...]]] = field(default_factory=Counter)

    def absorb(self, other: Tally) -> None:
        self.hashes += other.hashes
        self.lengths += other.lengths
        self.flags += other.flags
        self.labels += other.labels


@dataclass
class Inspected:
    """One chunk. Line numbers count from its start."""

    lines: int = 0
    splits: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    rejects: list[Reject] = field(default_factory=list)
    contradictions: Counter[Pair] = field(default_factory=Counter)
    first_places: dict[Pair, Place] = field(default_factory=dict)


@dataclass(frozen=True)
class Inspect:
    name: str
    chunk: Chunk
    split: str | None
    tokenizer: Tokenizer

    def __call__(self) -> Inspected:
        result = Inspected()
        facts: defaultdict[str, list[str]] = defaultdict(list)
        for item in self.chunk.read(labelled=True):
            result.lines += 1
            checked = check_case(item) if isinstance(item, Case) else item
            if isinstance(checked, Reject):
                result.splits[self.split or "train"].flags["bad_lines"] += 1
                result.rejects += [checked][: _BAD_LINES_LISTED - len(result.rejects)]
            elif checked is not None:
                facts[self._inspect(checked, result)].append(checked.fact)
        for split, texts in facts.items():
            for first in range(0, len(texts), 1024):
                lengths = self.tokenizer.encode(texts[first : first + 1024], 1).full_lengths
                result.splits[split].lengths.update(lengths.tolist())
        return result

    def _inspect(self, case: Case, result: Inspected) -> str:
        verdict = case.verdict
        assert verdict is not None
        digest = hash_fact(case.fact)
        split = self.split or split_by_hash(digest)
        charges, articles = tuple(sorted(set(verdict.charges))), tuple(sorted(set(verdict.articles)))
        unfit = [charge for charge in charges if contradicts_law(charge, articles)]
        for charge in unfit:
            result.contradictions[charge, articles] += 1
            result.first_places.setdefault((charge, articles), case.place)

        tally = result.splits[split]
        tally.hashes.append(int.from_bytes(digest[:8], signed=True))
        terms = tuple(TERM_LABELS[term] for term in known_term(verdict.months, verdict.life, verdict.death))
        tally.labels[charges, articles, terms] += 1
        tally.flags["several_labels"] += len(charges) > 1 or len(articles) > 1
        tally.flags["contradictions"] += bool(unfit)
        tally.flags["name_their_charge"] += any(names_charge(case.fact, charge) for charge in charges)
        tally.flags["recommend_a_sentence"] += bool(_RECOMMENDATION.search(case.fact))
        return split


def contradicts_law(charge: str, articles: Sequence[int]) -> bool:
    lawful = catalogue.charges()[charge].articles if charge in catalogue.charges() else ()
    return bool(lawful and articles) and set(lawful).isdisjoint(articles)


def names_charge(fact: str, charge: str) -> bool:
    """In full, or as courts shorten it: 贩卖毒品罪 for 走私、贩卖、运输、制造毒品."""
    if charge in fact:
        return True
    return any(re.search(".*".join(map(re.escape, name)), charge) for name in _OFFENCE.findall(fact))


def findings(tasks: Sequence[Inspect], results: Sequence[Inspected], settings: Settings) -> dict[str, Any]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    contradictions: Counter[Pair] = Counter()
    first_at: dict[Pair, str] = {}
    rejects: list[tuple[str, Reject]] = []
    offsets: Counter[str] = Counter()
    for task, result in zip(tasks, results, strict=True):
        offset = offsets[task.name]
        offsets[task.name] += result.lines
        for split, tally in result.splits.items():
            tallies[split].absorb(tally)
        contradictions += result.contradictions
        for pair, place in result.first_places.items():
            first_at.setdefault(pair, f"{task.name}, {place.after(offset)}")
        rejects += [
            (task.name, Reject(bad.id, bad.place.after(offset), bad.reason)) for bad in result.rejects
        ]
    if not any(tally.hashes for tally in tallies.values()):
        bad_lines = sum(tally.flags["bad_lines"] for tally in tallies.values())
        name, first = rejects[0] if rejects else ("The data", None)
        check_mostly_good(name, 0, bad_lines, first)

    counts = _label_counts(tallies["train"])
    limit = settings.encoder.max_tokens
    return {
        "unit": tasks[0].tokenizer.unit,
        "limit": limit,
        "thin_below": THIN,
        "splits": {s: _describe_split(s, tallies, counts, limit) for s in SPLITS if s in tallies},
        **{
            task: {
                "counts": {str(label): count for label, count in counted.most_common()},
                "thin": [str(label) for label, count in counted.most_common() if count < THIN],
            }
            for task, counted in zip(("charges", "articles", "terms"), counts, strict=True)
        },
        "contradictions": [
            {
                "charge": charge,
                "cited": cited,
                "lawful": catalogue.charges()[charge].articles,
                "cases": count,
                "first": first_at[charge, cited],
            }
            for (charge, cited), count in contradictions.most_common()
        ],
        "bad_lines": [
            {"at": f"{name}, {bad.place}", "reason": bad.reason} for name, bad in rejects[:_BAD_LINES_LISTED]
        ],
    }


def _label_counts(tally: Tally) -> list[Counter[Any]]:
    counts: list[Counter[Any]] = [Counter(), Counter(), Counter()]
    for tasks, cases in tally.labels.items():
        for counted, labels in zip(counts, tasks, strict=True):
            counted.update(dict.fromkeys(labels, cases))
    return counts


def _describe_split(
    split: str, tallies: dict[str, Tally], trained: list[Counter[Any]], limit: int
) -> dict[str, Any]:
    tally = tallies[split]
    hashes = np.array(tally.hashes, np.int64)
    lengths = np.repeat(list(tally.lengths), list(tally.lengths.values())) if len(hashes) else np.zeros(1)
    earlier = {other: tallies[other].hashes for other in SPLITS[: SPLITS.index(split)] if other in tallies}
    flags = ("bad_lines", "several_labels", "contradictions", "name_their_charge", "recommend_a_sentence")
    return {
        "cases": len(hashes),
        "length": {
            name: int(np.percentile(lengths, at))
            for name, at in (("median", 50), ("p95", 95), ("longest", 100))
        },
        "truncated": int((lengths > limit).sum()),
        "repeats": len(hashes) - len(np.unique(hashes)),
        **{
            f"also_in_{s}": int(np.isin(hashes, np.array(earlier.get(s, []), np.int64)).sum())
            for s in SPLITS[:2]
        },
        "label_not_in_train": sum(
            cases
            for (charges, articles, _), cases in tally.labels.items()
            if not (trained[0].keys() >= set(charges) and trained[1].keys() >= set(articles))
        ),
        **{flag: tally.flags[flag] for flag in flags},
    }
