"""The linear baselines that a user tries first. They hold the training cases in memory."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

from neurjudge.cases import TASKS, Case
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.tokenizing import WordTokenizer
from neurjudge.corpus.vectors import WordVectors
from neurjudge.evaluation.comparison import LINEAR_CASES
from neurjudge.evaluation.evaluate import Evaluation, gold_labels

TFIDF = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), min_df=3, sublinear_tf=True)
TFIDF_SVM = LinearSVC(class_weight="balanced", random_state=0)


def tfidf_svm(data: Prepared) -> Evaluation:
    return _fit_and_test(data, clone(TFIDF), clone(TFIDF_SVM))


def word2vec_svm(data: Prepared, vectors: WordVectors) -> Evaluation:
    tokenizer = WordTokenizer(vectors.words, data.manifest.segmenter)

    def mean_vectors(facts: Sequence[str]) -> Any:
        blocks = (
            tokenizer.encode(facts[first : first + 4096], 10**6) for first in range(0, len(facts), 4096)
        )
        known = (ids[ids > 0] - 1 for block in blocks for ids in block.take())
        return np.stack([vectors.vectors[ids].sum(0) / max(1, len(ids)) for ids in known])

    features = make_pipeline(FunctionTransformer(mean_vectors), StandardScaler())
    return _fit_and_test(data, features, LinearSVC(C=0.01, random_state=0))


def _fit_and_test(data: Prepared, features: Any, svm: Any) -> Evaluation:
    train = [case for case in islice(data.cases("train"), LINEAR_CASES) if isinstance(case, Case)]
    test = [case for case in data.cases("test") if isinstance(case, Case)]
    inputs = features.fit_transform([case.fact for case in train])
    test_inputs = features.transform([case.fact for case in test])
    gold = [gold_labels(case.verdict) for case in train if case.verdict]
    predicted = [
        svm.fit(inputs, [labels[task][0] for labels in gold]).predict(test_inputs).tolist()
        for task in range(len(TASKS))
    ]
    evaluation = Evaluation()
    for case, *guesses in zip(test, *predicted, strict=True):
        evaluation.add(case, tuple((guess,) for guess in guesses))
    return evaluation
