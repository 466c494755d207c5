"""A look inside a model: label similarity, separated vectors and attention (Fig. 5b, 7 and 8)."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.manifold import TSNE

from neurjudge.cases import Case
from neurjudge.evaluation import charts
from neurjudge.evaluation.evaluate import gold_labels
from neurjudge.inference.judge import Judge
from neurjudge.inference.scoring import run_network
from neurjudge.model.texts import Texts

_KINDS = ("adjudging", "statutory", "discretionary")
_TERM_BANDS = ("over 5 years",) * 4 + ("1 to 5 years",) * 3 + ("up to 1 year",) * 3 + ("no custody",)
_FEWEST_POINTS = 5
_MOST_WORDS = 40


def label_similarity(judge: Judge) -> dict[str, Any]:
    model = judge.model
    features = TfidfVectorizer(analyzer="char", ngram_range=(1, 2)).fit_transform(
        model.labels.charges.values()
    )
    stages = (model.network.charge, model.network.article)
    return {
        "chart": charts.similarity_map((features @ features.T).toarray(), list(model.labels.charges)),
        "tau": model.provenance.get("tau") if stages[0].graph else None,
        "degrees": [float(stage.adjacency.sum(1).float().mean()) for stage in stages],
    }


def separated_cases(judge: Judge, cases: Sequence[Case]) -> list[tuple[str, str]]:
    """Captions with their charts. Empty for a variant that separates nothing."""
    model = judge.model
    if not model.network.separates_fact or len(cases) < _FEWEST_POINTS:
        return []
    facts = judge.clerk.encode([judge.clerk.fact_of(case.fact) for case in cases])
    parts = run_network(
        model.network, judge.label_states, facts.take(), judge.dtype, lambda out: out.circumstances
    )
    gold = [gold_labels(case.verdict) for case in cases if case.verdict]
    charges = [str(labels[0][0]) if labels[0] else "not given" for labels in gold]
    commonest = [charge for charge, _ in Counter(charges).most_common(9)]
    panels = [("Adjudging vectors, by gold charge", charts.scatter(_tsne(parts[0]), charges, commonest))]
    if len(parts) == len(_KINDS):
        kinds = [kind for kind in _KINDS for _ in cases]
        bands = [_TERM_BANDS[int(str(labels[2][0]))] if labels[2] else "" for labels in gold]
        sentencing = charts.scatter(_tsne(np.hstack(parts[1:])), bands, list(dict.fromkeys(_TERM_BANDS)))
        panels.append(("Statutory and discretionary vectors together, by gold term", sentencing))
        panels.append(
            ("The three vectors of each case", charts.scatter(_tsne(np.vstack(parts)), kinds, _KINDS))
        )
    return panels


@torch.inference_mode()
def inside_case(judge: Judge, case: Case) -> dict[str, Any]:
    """Each word's attention, and a chart of each word's three parts."""
    model, fact = judge.model, judge.clerk.fact_of(case.fact)
    tokenizer = model.tokenizer
    sequences = judge.clerk.encode([fact])
    texts = Texts.pad(sequences.take()).to(judge.device)
    output = model.network(texts, judge.label_states)
    written = slice(len(tokenizer.opening), texts.lengths[0] - len(tokenizer.closing))
    words = tokenizer.spell(fact)[: written.stop - written.start]

    views = []
    for task, attention in zip(("charge", "article"), output.attention, strict=False):
        for name, weights in zip("αβ", [] if attention is None else attention[0, :, written], strict=False):
            shades = (weights / weights.max().clamp_min(1e-30)).sqrt().tolist()
            views.append({"title": f"{name} for the {task}", "words": list(zip(words, shades, strict=True))})

    chart = None
    chosen = [place for place, word in enumerate(words) if word.isalpha()]
    chosen = chosen[:: len(chosen) // _MOST_WORDS + 1]
    if len(output.separations) == 2 and len(chosen) >= _FEWEST_POINTS:
        by_charge, by_article = output.separations
        discretionary = by_article.dissimilar()
        parts = (by_charge.states - by_article.states, by_article.states - discretionary, discretionary)
        points = _tsne(torch.cat([part[0, written][chosen] for part in parts]).cpu().numpy())
        kinds = [kind for kind in _KINDS for _ in chosen]
        chart = charts.scatter(points, kinds, _KINDS, [words[place] for place in chosen] * len(_KINDS))
    return {"case": case, "views": views, "chart": chart}


def _tsne(vectors: NDArray[Any]) -> NDArray[Any]:
    perplexity = min(30, (len(vectors) - 1) / 3)
    return TSNE(perplexity=perplexity, metric="cosine", max_iter=500, random_state=0).fit_transform(vectors)
