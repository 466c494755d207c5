"""Several models' test scores side by side, as in the paper's Tables 3 to 5."""

from statistics import mean, stdev
from typing import Any

from neurjudge.cases import TASKS
from neurjudge.config.settings import Settings
from neurjudge.corpus.prepared import Manifest
from neurjudge.evaluation.metrics import METRICS
from neurjudge.evaluation.published import published_scores

NAMES = {
    "tfidf-svm": "TF-IDF + SVM",
    "word2vec-svm": "word2vec + SVM",
    "topjudge": "TopJudge",
    "mtl": "NeurJudge-Mtl",
    "adc": "NeurJudge-ADC",
    "neurjudge": "NeurJudge",
    "gcn": "NeurJudge-GCN",
    "att": "NeurJudge-Att",
    "neurjudge+": "NeurJudge+",
}
LINEAR_CASES = 200_000  # the most that the SVMs learn from, since they hold them all in memory
Results = dict[str, list[dict[str, Any]]]  # by variant, the summary of each seed


def mean_and_spread(summaries: list[dict[str, Any]], task: str, metric: str) -> tuple[float, float | None]:
    values = [summary[task][metric] for summary in summaries]
    return mean(values), stdev(values) if len(values) > 1 else None


def comparison_table(results: Results, manifest: Manifest, settings: Settings) -> str:
    """Markdown."""
    cases = f"CAIL-{manifest.official}" if manifest.official else f"data {manifest.fingerprint}"
    lines = [
        f"Test scores in percent on {manifest.count('test'):,} cases ({cases}, protocol {manifest.protocol}, "
        f"encoder {settings.encoder.name}). With several seeds: mean ± standard deviation.",
        "",
        *_table(results, {v: published_scores(v, manifest, settings.encoder) for v in results}),
    ]
    if manifest.count("train") > LINEAR_CASES and any(variant.endswith("-svm") for variant in results):
        lines += ["", f"Our SVMs learned from a random {LINEAR_CASES:,} of the training cases."]
    unique = {
        v: [s["without_duplicates"] for s in runs if "without_duplicates" in s] for v, runs in results.items()
    }
    if all(unique.values()):
        lines += [
            "",
            "Without the test cases whose fact stands in training or earlier:",
            "",
            *_table(unique, {}),
        ]
    return "\n".join(lines) + "\n"


def _table(results: Results, published: dict[str, dict[str, Any]]) -> list[str]:
    columns = [(task, metric) for task in TASKS for metric in METRICS]
    short = dict(zip(METRICS, ("Acc", "MP", "MR", "F1"), strict=True))
    rows = [["Model", "Seeds", *(f"{task.title()} {short[metric]}" for task, metric in columns)]]
    rows.append(["---", *["--:"] * (len(columns) + 1)])
    for variant in (name for name in NAMES if name in results):
        scores = [mean_and_spread(results[variant], task, metric) for task, metric in columns]
        cells = [
            f"{value:.1f}" if spread is None else f"{value:.1f} ± {spread:.1f}" for value, spread in scores
        ]
        rows.append([NAMES[variant], str(len(results[variant])), *cells])
        for title, theirs in published.get(variant, {}).items():
            rows.append(
                [f"*({title})*", "", *(str(theirs[task].get(metric, "")) for task, metric in columns)]
            )
    return ["| " + " | ".join(row) + " |" for row in rows]
