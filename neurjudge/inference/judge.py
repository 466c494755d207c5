"""The one path from text to judgment."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from neurjudge.cases import NO_EXTRAS, Assumption, Case, Extras, Judgment, Place, Reject
from neurjudge.corpus.records import assumption_of
from neurjudge.errors import NeurJudgeError
from neurjudge.inference import evidence, notes
from neurjudge.inference.assuming import Assumptions, UnknownLabelError
from neurjudge.inference.blend import Flags
from neurjudge.inference.decoding import Decoder
from neurjudge.inference.description import Description, original_id
from neurjudge.inference.folder import load_model
from neurjudge.inference.likeness import case_vectors
from neurjudge.inference.measures import Floats
from neurjudge.inference.model import Model
from neurjudge.inference.onnx_encoder import OnnxEncoder
from neurjudge.inference.precedents import IndexFolder, Precedents
from neurjudge.inference.questions import Clerk, Question
from neurjudge.inference.scoring import log_probabilities, run_network
from neurjudge.inference.weighing import Scores, Weigher
from neurjudge.model.network import Labels
from neurjudge.model.precision import reduced_type
from neurjudge.model.stage import LabelStates
from neurjudge.model.texts import Ids
from neurjudge.storage import Location

_CASES_AT_ONCE = 512  # enough to batch by length, few enough to stream


class Judge:
    def __init__(
        self, model: Model, device: str | torch.device | None = None, precedents: Precedents | None = None
    ) -> None:
        """Runs on a GPU where there is one, unless `device` says otherwise or the model is an int8 export."""
        self.model, self.precedents = model, precedents
        exported = isinstance(model.network.encoder, OnnxEncoder)
        self.device = torch.device(
            device or ("cuda" if torch.cuda.is_available() and not exported else "cpu")
        )
        if exported and self.device.type != "cpu":
            raise NeurJudgeError("An int8 export runs on CPUs only. Use its original on a GPU.")
        self.dtype = reduced_type(self.device, model.settings.train.precision)
        network = model.network.to(self.device).eval()
        if self.device.type == "cuda":
            network.encoder.speed_up(model.settings.train)
            if model.settings.train.compile:
                network.encoder.compile_for_inference()
        states = model.label_states or network.snapshot_labels()
        self.label_states = network.project_labels(
            states
            and Labels(*(LabelStates(s.tokens.to(self.device), s.mask.to(self.device)) for s in states))
        )
        self.clerk = Clerk(model.tokenizer, model.settings, model.id)
        self.weigher = Weigher(model, model.calibration)
        self._assumptions, self._decoder = Assumptions(model.labels), Decoder(model, self.weigher)

    @classmethod
    def load(
        cls,
        model: str | Path | Location,
        device: str | torch.device | None = None,
        index: str | Path | Location | None = None,
    ) -> Self:
        """`index` is a folder from `neurjudge index`, in which to find similar cases."""
        precedents = Precedents(IndexFolder.read(index, Description.read(model))) if index else None
        return cls(load_model(model), device, precedents)

    def predict(
        self,
        facts: Iterable[str] | str,
        *,
        charge: str | None = None,
        article: int | None = None,
        evidence: bool = False,
        precedents: int = 0,
    ) -> list[Judgment]:
        """One judgment for each fact, in order. Ids are a pandas Series' index, or count from 1.

        With `charge` or `article`, the rest of the chain is predicted under that assumption.
        `evidence` marks the clauses that it rests on, and `precedents` adds that many similar cases.
        """
        if isinstance(facts, str):
            facts = [facts]
        if hasattr(facts, "columns") or isinstance(facts, dict):
            raise TypeError("predict takes a list or a Series of facts, such as frame['fact']")
        if precedents < 0 or (precedents and not self.precedents):
            raise NeurJudgeError("Similar cases need a count above 0, and Judge.load(model, index=FOLDER).")
        numbered: Iterable[tuple[Any, Any]] = (
            facts.items() if hasattr(facts, "items") else enumerate(facts, 1)
        )
        assumed = assumption_of(charge, article)
        cases = (
            Case(str(key), fact, assumed=assumed)
            if isinstance(fact, str)
            else Reject(str(key), Place(), "fact is not text")
            for key, fact in numbered
        )
        return [judgment for _, judgment in self.judge(cases, Extras(evidence, int(precedents)))]

    def judge(
        self, cases: Iterable[Case | Reject], extras: Extras = NO_EXTRAS
    ) -> Iterator[tuple[Case | Reject, Judgment]]:
        """Streams each case with its judgment, in order."""
        remaining = iter(cases)
        while block := list(islice(remaining, _CASES_AT_ONCE)):
            judgments = self.answer(self.clerk.read(block, "en", extras))
            if self.precedents and extras.precedents:
                judgments = self.precedents.attach(judgments, extras.precedents)
            yield from zip(block, judgments, strict=True)

    def answer(self, read: Sequence[Question | Judgment]) -> list[Judgment]:
        """Judges what a clerk has read. Another model's clerk, as during a rollout, will do."""
        judgments, asked = {}, []
        for place, item in enumerate(read):
            if isinstance(item, Question) and item.model != self.clerk.model:
                (item,) = self.clerk.read([item.case], item.language, item.extras)
            if isinstance(item, Judgment):
                judgments[place] = item
                continue
            try:
                *limits, remarks = self._assumptions.rule_out(
                    item.case.assumed or Assumption(), item.language
                )
                asked.append((place, replace(item, notes=(*item.notes, *remarks)), *limits))
            except UnknownLabelError as error:
                judgments[place] = Judgment(item.case.id, error=str(error))
        if asked:
            places, questions, *ruled_out = zip(*asked, strict=True)
            answers = self._answer(list(questions), list(map(np.stack, ruled_out)))
            judgments |= zip(places, answers, strict=True)
        return [judgments[place] for place in range(len(read))]

    def score(self, facts: Sequence[str], ids: Sequence[Ids] = (), ruled_out: Sequence[Flags] = ()) -> Scores:
        """Of facts as a clerk has read them."""
        return Scores.from_network(self.model, facts, self.run_network(facts, ids, ruled_out))

    def run_network(
        self, facts: Sequence[str], ids: Sequence[Ids] = (), ruled_out: Sequence[Flags] = ()
    ) -> list[Floats]:
        """Return the log-probabilities of the charge, article and term, and the pooled fact vectors."""
        return list(
            run_network(
                self.model.network,
                self.label_states,
                ids or self.clerk.encode(facts).take(),
                self.dtype,
                lambda output: [*log_probabilities(output), output.fact],
                ruled_out,
            )
        )

    def _answer(self, questions: list[Question], ruled_out: list[Flags]) -> list[Judgment]:
        facts = [question.fact for question in questions]
        scores = self.score(facts, [question.ids for question in questions], ruled_out)
        scores = replace(scores, assumed=np.array([bool(question.case.assumed) for question in questions]))
        charges, articles = self.weigher.choose(scores)
        spread = self.weigher.outcomes(scores, charges.chosen, articles.chosen)
        judgments = self._decoder.decode(questions, charges, articles, spread)
        if any(question.extras.precedents for question in questions):
            vectors = case_vectors(facts, scores.vectors, charges.chances, self.model.feature_names)
        for row, question in enumerate(questions):
            if question.extras.precedents:
                key = original_id(self.model.id, self.model.provenance), vectors[row]
                judgments[row] = replace(judgments[row], key=key)
            if question.extras.evidence:
                judgments[row] = self._explained(judgments[row], question, charges.chosen[row])
        return judgments

    def _explained(self, judgment: Judgment, question: Question, charges: Flags) -> Judgment:
        if len(question.case.fact) > evidence.MOST_CHARACTERS:
            note = notes.TOO_LONG_TO_EXPLAIN.say(question.language, most=evidence.MOST_CHARACTERS)
            return replace(judgment, notes=(*judgment.notes, note))
        clauses = evidence.Clauses.of(question.case.fact, question.fact, self.clerk.fact_of)
        support, severity = self.weigher.leanings(
            self.score([question.fact, *clauses.without_each()]), charges
        )
        shift = (severity[0] - severity[1:]) * self.model.labels.knows_term
        return replace(judgment, evidence=clauses.mark(support[0] - support[1:], shift))
