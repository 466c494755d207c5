"""Which cases an experiment keeps. Scores under different protocols do not compare."""

from collections import Counter
from dataclasses import dataclass

from neurjudge.cases import Verdict
from neurjudge.config.settings import ProtocolName, Segmenter
from neurjudge.corpus.segmenting import segment

SECOND_INSTANCE = "second instance"
SEVERAL_LABELS = "several charges or articles"
RARE_LABEL = "rare charge or article"
TOO_SHORT = "10 words or fewer"

_OPENINGS = ("经审理查明", "公诉机关指控", "检察院指控", "起诉书指控", "指控")
_CLOSINGS = ("足以认定", "就上述指控", "上述事实")
_FEWEST_WORDS = 11

# Counts as published, by protocol and set. The paper's authors describe no validation split.
PUBLISHED = {
    ("paper", "small"): {"train": 108_619, "test": 26_120, "charges": 115, "articles": 99},
    ("paper", "big"): {"train": 1_593_982, "test": 185_721, "charges": 129, "articles": 118},
    ("ladan", "small"): {"train": 101_619, "valid": 13_768, "test": 26_749, "charges": 119, "articles": 103},
    ("ladan", "big"): {"train": 1_587_979, "test": 185_120, "charges": 130, "articles": 118},
}


@dataclass(frozen=True)
class Protocol:
    name: ProtocolName

    @property
    def keeps_duplicates(self) -> bool:
        return self.name != "all"

    @property
    def counted_splits(self) -> tuple[str, ...]:
        """The splits over which a label must be frequent."""
        return ("train", "valid") if self.name == "ladan" else ("train",)

    def frequent[Label](self, counts: Counter[Label]) -> frozenset[Label] | None:
        """The labels to keep, or None for all."""
        if self.name == "all":
            return None
        fewest = 100 if self.name == "ladan" else 101
        return frozenset(label for label, count in counts.items() if count >= fewest)

    def reason_to_drop(self, fact: str, verdict: Verdict) -> str | None:
        if self.name == "ladan" and "二审" in fact:
            return SECOND_INSTANCE
        if self.name == "ladan" and max(len(verdict.charges), len(verdict.articles)) > 1:
            return SEVERAL_LABELS  # a repeated article counts twice here
        if self.name == "paper" and max(len(set(verdict.charges)), len(set(verdict.articles))) > 1:
            return SEVERAL_LABELS
        return None

    def trim(self, fact: str) -> str:
        """LADAN keeps the text between the opening formula and the list of evidence."""
        if self.name != "ladan":
            return fact
        opening = next((marker for marker in _OPENINGS if marker in fact), None)
        if opening:
            fact = fact.partition(opening)[2].lstrip(",:")
        closing = next((marker for marker in _CLOSINGS if marker in fact), None)
        return fact.rpartition(closing)[0] if closing else fact

    def too_short(self, fact: str, segmenter: Segmenter) -> bool:
        return self.name == "ladan" and len(segment([fact[:400]], segmenter)[0]) < _FEWEST_WORDS
