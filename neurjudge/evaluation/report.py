"""`evaluate --report`: one HTML page that needs no other file."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from neurjudge.cases import TASKS
from neurjudge.corpus.case_files import labelled_cases
from neurjudge.corpus.columns import Columns
from neurjudge.evaluation import charts, inspection
from neurjudge.evaluation.checks import Figure, spelled
from neurjudge.evaluation.evaluate import Evaluation
from neurjudge.evaluation.metrics import METRICS, Outcomes
from neurjudge.evaluation.pages import render_page
from neurjudge.inference.judge import Judge
from neurjudge.law.terms import TERM_LABELS
from neurjudge.storage import Location

_SAMPLE = 300  # cases drawn in the t-SNE charts
_CONFUSIONS, _EXAMPLES = 8, 2
_HEAD_SHARE = 0.8  # head labels are the commonest ones that together hold this share of the training cases


def write_report(
    judge: Judge,
    evaluation: Evaluation,
    checks: dict[str, Figure],
    source: str,
    out: str,
    columns: Columns = Columns(),
) -> Location:
    count = len(evaluation.gold)
    scored = {task: each for task, each in zip(TASKS, evaluation.outcomes, strict=True) if len(each.counted)}
    confusions = {task: _confusions(evaluation, n) for n, task in enumerate(TASKS[:2]) if task in scored}
    sample = np.random.default_rng(0).permutation(count)[:_SAMPLE].tolist()
    examples = [place for pairs in confusions.values() for pair in pairs for place in pair["examples"]]
    cases = evaluation.find_again(labelled_cases(source, columns), {*sample, *examples})
    # A rightly judged case of middling length shows attention best.
    shown = min(
        sample,
        key=lambda p: (
            set(evaluation.predicted[p][0]) != set(evaluation.gold[p][0]),
            abs(len(cases[p].fact) - 220),
        ),
    )

    provenance = judge.model.provenance
    labels = {
        task: _label_rows(outcomes, provenance.get("data", {}).get(f"{task}s", {}))
        for task, outcomes in scored.items()
        if task != "term"
    }
    page = render_page(
        "evaluation/report.html",
        model=judge.model,
        source=Location.parse(source).name,
        tasks=list(scored),
        metrics=METRICS,
        summary=evaluation.summary(),
        intervals={task: outcomes.intervals() for task, outcomes in scored.items()},
        checks={
            spelled(name): figure
            for name, figure in checks.items()
            if name.split("_")[-1] != "f1" and name.removesuffix("_accuracy") not in TASKS
        },
        rejects=evaluation.rejects,
        labels=labels,
        bands={task: _head_and_tail(rows) for task, rows in labels.items()},
        confusions=confusions,
        cases=cases,
        term_labels=TERM_LABELS,
        term_matrix=_term_matrix(evaluation),
        curves=charts.training_curves(provenance["history"]) if "history" in provenance else None,
        similarity=inspection.label_similarity(judge),
        panels=inspection.separated_cases(judge, [cases[place] for place in sample]),
        inside=inspection.inside_case(judge, cases[shown]),
    )
    target = Location.parse(out)
    target.write_text(page)
    return target


def _label_rows(outcomes: Outcomes, trained: dict[str, int]) -> list[dict[str, Any]]:
    before = np.cumsum([0, *trained.values()])  # the manifest lists the commonest first
    head = {label for label, count in zip(trained, before, strict=False) if count < _HEAD_SHARE * before[-1]}
    columns = outcomes.by_label()
    rows = [
        {
            "label": label,
            "trained": trained.get(str(label), 0),
            "band": "head" if str(label) in head else "tail" if str(label) in trained else "not in the model",
            **{name: float(values[place]) for name, values in columns.items()},
        }
        for place, label in enumerate(outcomes.labels)
        if columns["support"][place]
    ]
    return sorted(rows, key=lambda row: -row["support"])


def _head_and_tail(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    bands = []
    for band in ("head", "tail", "not in the model"):
        if members := [row for row in rows if row["band"] == band]:
            support = [row["support"] for row in members]
            recall = np.average([row["recall"] for row in members], weights=support)
            f1 = np.mean([row["f1"] for row in members])
            bands.append(
                {"band": band, "labels": len(members), "support": sum(support), "recall": recall, "f1": f1}
            )
    return bands


def _confusions(evaluation: Evaluation, task: int) -> list[dict[str, Any]]:
    places: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for place, (gold, predicted) in enumerate(zip(evaluation.gold, evaluation.predicted, strict=True)):
        if gold[task] and set(predicted[task]) != set(gold[task]):
            places[tuple("；".join(map(str, side[task])) for side in (gold, predicted))].append(place)
    commonest = sorted(places.items(), key=lambda item: -len(item[1]))[:_CONFUSIONS]
    return [
        {"gold": gold, "predicted": predicted, "cases": len(found), "examples": found[:_EXAMPLES]}
        for (gold, predicted), found in commonest
    ]


def _term_matrix(evaluation: Evaluation) -> list[list[int]]:
    pairs = Counter(
        (term, guess[2][0])
        for gold, guess in zip(evaluation.gold, evaluation.predicted, strict=True)
        for term in gold[2]
    )
    classes = range(len(TERM_LABELS))
    return [[pairs[gold, predicted] for predicted in classes] for gold in classes]
