"""The text side of judging: cleaning and tokenizing. It needs no torch, so a gateway can do it."""

from collections.abc import Sequence
from dataclasses import dataclass

from neurjudge.cases import NO_EXTRAS, Case, Extras, Judgment, Reject
from neurjudge.config.settings import Settings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.documents import is_document, without_reasoning
from neurjudge.corpus.masking import readable
from neurjudge.corpus.neutral import as_read, neutral
from neurjudge.corpus.tokenizing import Ids, Sequences, Tokenizer
from neurjudge.inference import notes
from neurjudge.inference.notes import Language
from neurjudge.inference.screening import has_several_defendants, reason_to_refuse


@dataclass(frozen=True)
class Question:
    """A case as the network reads it."""

    case: Case
    fact: str
    ids: Ids
    notes: tuple[str, ...]
    language: Language
    extras: Extras
    model: str  # whose tokenizer made the ids


@dataclass(frozen=True)
class Clerk:
    tokenizer: Tokenizer
    settings: Settings
    model: str

    def fact_of(self, text: str) -> str:
        return as_read(clean_fact(text), self.settings.data.mask)

    def encode(self, facts: Sequence[str]) -> Sequences:
        return self.tokenizer.encode(facts, self.settings.encoder.max_tokens)

    def read(
        self, cases: Sequence[Case | Reject], language: Language = "en", extras: Extras = NO_EXTRAS
    ) -> list[Question | Judgment]:
        """A question for each case, or the judgment that says why there is none."""
        mask = self.settings.data.mask
        texts = [clean_fact(case.fact) if isinstance(case, Case) else "" for case in cases]
        named = [readable(text, mask) for text in texts]
        facts = list(map(neutral, named)) if mask else named
        sequences = self.encode(facts)
        sizes = zip(sequences.take(), sequences.full_lengths.tolist(), strict=True)
        read: list[Question | Judgment] = []
        for case, text, told, fact, (ids, length) in zip(cases, texts, named, facts, sizes, strict=True):
            if isinstance(case, Reject):
                read.append(Judgment(case.id, error=case.reason))
            elif reason := reason_to_refuse(told, language):
                reason = notes.NO_FACTS.say(language) if text and not told else reason
                read.append(Judgment(case.id, error=reason))
            else:
                remarks = [note.say(language) for note in self._notes_on(text, told)]
                if length > len(ids):
                    size = {"unit": self.tokenizer.unit, "limit": len(ids), "length": length}
                    remarks.append(notes.SHORTENED.say(language, **size))
                read.append(Question(case, fact, ids, tuple(remarks), language, extras, self.model))
        return read

    def _notes_on(self, text: str, fact: str) -> list[notes.Note]:
        found = []
        if is_document(text):
            found.append(notes.WHOLE_DOCUMENT)
        elif self.settings.data.mask and without_reasoning(text) != text:
            found.append(notes.REASONING_LEFT_OUT)
        return found + [notes.SEVERAL_DEFENDANTS] * has_several_defendants(fact)
