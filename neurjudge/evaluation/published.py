"""Tables 3 to 5 of Yue et al. (2021), and when they may stand beside our scores."""

import math

from neurjudge.cases import TASKS
from neurjudge.config.settings import EncoderSettings
from neurjudge.corpus.prepared import Manifest
from neurjudge.evaluation.metrics import METRICS

Scores = dict[str, dict[str, float]]

_TRAINING_CASES = {"small": 154_592, "big": 1_710_856}
# Accuracy, precision, recall and F1 for charge, article and term. Table 5 has only accuracy and F1.
_GRU = {
    "small": {
        "word2vec-svm": "83.37 80.78 77.30 78.25  84.17 80.74 75.96 77.09  33.00 25.56 25.11 22.50",
        "topjudge": "86.48 84.23 78.39 80.15  87.28 85.81 76.25 78.24  38.43 35.67 32.15 31.31",
        "neurjudge": "88.89 86.96 85.42 85.73  89.71 86.68 83.92 84.97  41.03 39.52 36.82 36.35",
        "neurjudge+": "89.92 87.76 86.75 86.96  90.37 87.22 85.82 86.13  41.65 40.44 37.20 37.27",
    },
    "big": {
        "word2vec-svm": "92.09 82.26 65.28 69.06  92.62 77.92 61.03 64.29  46.73 28.98 20.92 20.91",
        "topjudge": "93.19 79.44 75.52 75.50  93.24 74.24 71.19 70.40  53.52 44.58 30.41 30.61",
        "neurjudge": "95.33 84.03 77.54 78.31  95.46 81.30 75.37 76.20  55.29 44.12 35.30 36.11",
        "neurjudge+": "95.57 85.57 78.81 80.54  95.58 82.01 77.05 78.05  57.07 47.65 40.01 41.18",
    },
}
_BERT_SMALL = {
    "mtl": {
        "BERT": "90.68 87.69  90.81 86.06  40.37 34.09",
        "BERT-Crime": "91.26 87.81  91.30 85.70  40.90 34.65",
    },
    "neurjudge": {"BERT": "92.74 90.60  92.60 88.33  42.69 37.90"},
    "neurjudge+": {"BERT": "92.91 90.89  92.64 88.75  43.81 39.76"},
}


def published_scores(variant: str, manifest: Manifest, encoder: EncoderSettings) -> dict[str, Scores]:
    """By the title of the row. Empty unless the cases are CAIL's own, under the paper's protocol."""
    if manifest.protocol != "paper" or manifest.official is None:
        return {}
    if not math.isclose(manifest.read["train"], _TRAINING_CASES[manifest.official], rel_tol=0.001):
        return {}  # a sample under CAIL's file names
    if encoder.reads_words or variant == "word2vec-svm":
        row = _GRU[manifest.official].get(variant)
        return {"published": _parse(row, METRICS)} if row else {}
    rows = _BERT_SMALL.get(variant, {}) if manifest.official == "small" else {}
    return {f"published, {name}": _parse(row, ("accuracy", "f1")) for name, row in rows.items()}


def _parse(row: str, metrics: tuple[str, ...]) -> Scores:
    return {
        task: dict(zip(metrics, map(float, part.split()), strict=True))
        for task, part in zip(TASKS, row.split("  "), strict=True)
    }
