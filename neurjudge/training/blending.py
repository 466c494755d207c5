"""Fitting the blend's linear models to training cases."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from neurjudge.inference.blend import Blend, Flags, severity_inputs, term_inputs
from neurjudge.inference.measures import FEATURE_NAMES, Floats, measure
from neurjudge.inference.ngrams import Codes, count_ngrams, weigh_ngrams
from neurjudge.law.terms import TERM_LABELS
from neurjudge.training.sampling import Sample
from neurjudge.training.task_mapping import MapTasks, map_in_process

_MOST_NGRAMS = 100_000
_PRIOR_CASES = 5  # an n-gram must be seen about this often before its charges count
_MEASURE_SCALE = 0.2  # against the n-grams, in the severity
_FOLDS = 5
_TOLERANCE, _FEW_CASES = 0.05, 400
_CASES_PER_TASK = 2000


def fit_blend(
    sample: Sample,
    earlier: Blend | None = None,
    feature_names: Sequence[str] = FEATURE_NAMES,
    map_tasks: MapTasks = map_in_process,
) -> Blend:
    """The n-grams of an `earlier` blend keep their weights, so that the two can be merged."""
    chunks = map_tasks(_extract_features, feature_names, _split(sample.facts, _CASES_PER_TASK))
    counted = [counts for chunk, _ in chunks for counts in chunk]
    known = np.union1d(_common_ngrams(counted), earlier.ngrams) if earlier else _common_ngrams(counted)

    def matrix(weights: Floats) -> Any:
        values, columns, offsets = weigh_ngrams(counted, known, weights)
        return sparse.csr_matrix((values, columns, offsets), (len(counted), len(known)), np.float64)

    weights = _how_telling(matrix(np.ones(len(known), np.float32)), sample.charges)
    if earlier:
        weights[np.searchsorted(known, earlier.ngrams)] = earlier.ngram_weights
    ngrams, timed = matrix(weights), sample.terms.any(1)
    features = np.concatenate([features for _, features in chunks])
    shares, inputs = term_inputs(features[timed], sample.charges[timed])
    measures, classes = _for_all_and_each(inputs, shares), sample.terms[timed].argmax(1)
    both = sparse.hstack([measures * _MEASURE_SCALE, ngrams[timed]], "csr")

    # Independent fits, the slowest first. Each names the matrix that it reads.
    term_fits = [("measures", partial(_class_weights, classes=classes, freedom=0.1))]
    term_fits += [
        ("both", partial(_fit_severity, outcomes=sample.outcomes[timed], held_out_fold=fold))
        for fold in range(_FOLDS + 1)
    ]
    margin_fits = [
        ("ngrams", partial(_margins, gold=gold, labels=labels))
        for gold, labels_per_task in ((sample.terms, 1), (sample.charges, 8), (sample.articles, 8))
        for labels in _split(range(gold.shape[1]), labels_per_task)
    ]
    matrices = {"ngrams": ngrams, "measures": measures, "both": both}
    results = map_tasks(_run_fit, matrices, [*term_fits, *margin_fits])
    (measure_weights, *fold_weights, severity), margins = results[: len(term_fits)], results[len(term_fits) :]

    held_out = np.zeros(len(classes), np.float32)
    for fold, coefficients in enumerate(fold_weights):
        held_out[fold::_FOLDS] = both[fold::_FOLDS] @ coefficients[:-1] + coefficients[-1]
    by_measures = np.column_stack([measure_weights, severity[: measures.shape[1]] * _MEASURE_SCALE])
    by_measures = by_measures.reshape(1 + shares.shape[1], inputs.shape[1], -1)
    by_severity = _run_fit(
        {"severity": severity_inputs(held_out, shares)},
        ("severity", partial(_class_weights, classes=classes, freedom=0.5)),
    )
    term_count = len(TERM_LABELS)
    table = np.column_stack([*margins[term_count:], *margins[:term_count], severity[measures.shape[1] :]])
    cases = np.concatenate([sample.charges.sum(0), sample.articles.sum(0), [timed.sum()] * (term_count + 1)])
    arrays = (table[-1], by_measures[0] + by_measures[1:], by_severity, cases)
    return Blend(known, weights, table[:-1].astype(np.float16), *(part.astype(np.float32) for part in arrays))


def _split[Item](items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _extract_features(
    feature_names: Sequence[str], facts: Sequence[str]
) -> tuple[list[tuple[Codes, Codes]], Floats]:
    return list(map(count_ngrams, facts)), measure(facts, feature_names)


def _run_fit(matrices: dict[str, Any], task: tuple[str, Callable[[Any], Floats]]) -> Floats:
    name, fit = task
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # scikit-learn sorts indices in place, and Ray's shared matrix is read-only.
        return fit(matrices[name].copy())


def _common_ngrams(counted: Sequence[tuple[Codes, Codes]]) -> Codes:
    codes, cases = np.unique(np.concatenate([codes for codes, _ in counted]), return_counts=True)
    kept = np.argsort(-cases, kind="stable")[: np.clip((cases > 1).sum(), 1, _MOST_NGRAMS)]
    return codes[np.sort(kept)]


def _how_telling(ngrams: Any, charges: Flags) -> Floats:
    """The root of how far an n-gram shifts the charges' distribution. It helps rare charges more than IDF."""
    usual = (charges.sum(0) + 1) / (charges.sum(0) + 1).sum()
    given = (ngrams.sign().T @ sparse.csr_matrix(charges)).toarray() + _PRIOR_CASES * usual
    given /= given.sum(1, keepdims=True)
    return np.sqrt((given * np.log(given / usual)).sum(1).clip(1e-4)).astype(np.float32)


def _margins(ngrams: Any, gold: Flags, labels: Sequence[int]) -> Floats:
    """[ngrams + 1, labels]: an SVM for each of `labels` against the rest. The last row is the bias."""
    ngrams, gold = ngrams[gold.any(1)], gold[gold.any(1)]
    table = np.zeros((len(labels), ngrams.shape[1] + 1), np.float32)
    for weights, present in zip(table, gold.T[list(labels)], strict=True):
        if present.all() or not present.any():
            weights[-1] = 1 if present.any() else -1
        else:
            svm = fit_svm(ngrams, present, gold.sum() / gold.shape[1] / present.sum())
            weights[:] = np.append(svm.coef_, svm.intercept_)
    return table.T


def fit_svm(ngrams: Any, present: Flags, balance: float) -> Any:
    """The SVM of all the cases, from far fewer: one that lies beyond the margin has no part in it.

    It starts with the label's cases and a few others, and takes in more until none is left within the margin.
    """
    svm = LinearSVC(class_weight={True: balance, False: 1}, dual=True, tol=_TOLERANCE, random_state=0)
    taken, others = present.copy(), np.flatnonzero(~present)
    taken[others[:: 1 + len(others) // _FEW_CASES]] = True
    while True:
        svm.fit(ngrams[taken], present[taken])
        inside = np.where(taken, -np.inf, ngrams @ svm.coef_[0] + svm.intercept_ + 1)
        if inside.max() <= _TOLERANCE:
            return svm
        worst = np.argsort(-inside, kind="stable")[: max(_FEW_CASES, taken.sum() // 2)]
        taken[worst[inside[worst] > -_TOLERANCE]] = True


def _for_all_and_each(inputs: Floats, shares: Floats) -> Any:
    """The inputs once for all charges, then once for each, so that a rare charge borrows from the rest."""
    columns = [sparse.csr_matrix(inputs, dtype=np.float64)]
    columns += [sparse.diags(share) @ columns[0] for share in shares.T]
    return sparse.hstack(columns, "csr")


def _fit_severity(inputs: Any, outcomes: Codes, held_out_fold: int) -> Floats:
    """A regression on the log months, with its bias last. A `held_out_fold` of `_FOLDS` holds out none."""
    custody, folds = outcomes > 0, np.arange(len(outcomes)) % _FOLDS
    if len(set(folds[custody])) < 2:
        return np.zeros(inputs.shape[1] + 1, np.float32)
    rows = custody & (folds != held_out_fold)
    ridge = Ridge().fit(inputs[rows], np.log1p(outcomes[rows]))
    return np.append(ridge.coef_, ridge.intercept_)


def _class_weights(inputs: Any, classes: Codes, freedom: float) -> Floats:
    """[inputs, terms], by logistic regression. The inputs hold their own constant."""
    table = np.zeros((inputs.shape[1], len(TERM_LABELS)), np.float32)
    if len(seen := np.unique(classes)) > 1:
        fitted = LogisticRegression(alpha=1 / freedom, fit_intercept=False, max_iter=200).fit(inputs, classes)
        table[:, seen[-len(fitted.coef_) :]] = fitted.coef_.T  # of two classes, only the second has weights
    return table
