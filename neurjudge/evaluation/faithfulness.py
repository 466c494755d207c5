"""Whether the evidence is what moves a judgment: its clauses are removed, and so are as many random ones."""

from collections.abc import Sequence

import numpy as np

from neurjudge.evaluation.metrics import Floats
from neurjudge.inference.evidence import Clauses, Span
from neurjudge.inference.judge import Judge
from neurjudge.inference.weighing import IN_CLASS

_DRAWS = 3


def check_faithfulness(judge: Judge, facts: Sequence[str]) -> dict[str, Floats]:
    """For the charge and the term, [cases, 2]: the move without the marked clauses, and without random ones.

    A move is the share of the probability that goes to other labels. The user's own text is cut and read
    anew, so this also tests the offsets.
    """
    random = np.random.default_rng(0)
    moves: dict[str, list[tuple[float, float]]] = {"charge": [], "term": []}
    for text, judgment in zip(facts, judge.predict(facts, evidence=True), strict=True):
        clauses = Clauses.of(text, judge.clerk.fact_of(text), judge.clerk.fact_of).in_text
        for task, found in moves.items():
            marked = [
                (e.start, e.end) for e in judgment.evidence if (e.effect == "charge") == (task == "charge")
            ]
            if marked:
                drawn = (random.choice(len(clauses), len(marked), replace=False) for _ in range(_DRAWS))
                cuts = [[], marked, *([clauses[place] for place in places] for places in drawn)]
                whole, *rest = _distributions(judge, [_without(text, spans) for spans in cuts])[task]
                moved = np.abs(np.array(rest) - whole).sum(1) / 2
                found.append((moved[0], moved[1:].mean()))
    return {task: np.array(found) for task, found in moves.items() if found}


def _without(text: str, spans: Sequence[Span]) -> str:
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end + 1 :]
    return text


def _distributions(judge: Judge, texts: Sequence[str]) -> dict[str, Floats]:
    scores = judge.score([judge.clerk.fact_of(text) or "。" for text in texts])
    charges, articles = judge.weigher.choose(scores)
    terms = judge.weigher.outcomes(scores, charges.chosen, articles.chosen) @ IN_CLASS
    return {"charge": charges.chances.astype(float), "term": terms.astype(float)}
