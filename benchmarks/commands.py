"""Times every command as a user runs it, start-up included, on facts that no setting was chosen on.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.commands MODEL

MODEL is trained with the preset cpu.
"""

import pickle
import statistics
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from sklearn.base import clone

from benchmarks.launching import NEURJUDGE, script, seconds, timed, write_facts
from benchmarks.sample import sample_cases, sample_path
from benchmarks.stand_in import write_stand_in
from neurjudge import Judge
from neurjudge.cases import TASKS
from neurjudge.evaluation.evaluate import gold_labels
from neurjudge.training.baselines import TFIDF, TFIDF_SVM

MANY, STEPS = 100_000, 96


def save_svm(file: Path) -> Path:
    """The baseline that a user tries first, trained on MODEL's cases."""
    cases = [(c.fact, gold_labels(c.verdict)) for c in sample_cases("cail10k/train.jsonl") if c.verdict]
    features = clone(TFIDF)
    inputs = features.fit_transform([fact for fact, _ in cases])
    classifiers = [
        clone(TFIDF_SVM).set_params(tol=0.1).fit(inputs, [gold[task][0] for _, gold in cases])
        for task in range(len(TASKS))
    ]
    file.write_bytes(pickle.dumps((features, classifiers)))
    return file


def facts_by_length() -> dict[str, list[str]]:
    facts = [case.fact for case in sample_cases("cail13k/test.jsonl")]
    ranked = sorted(facts, key=len)
    kinds = {"short": ranked[:150], "typical": facts, "very long": ranked[-15:]}
    return {kind: list(islice(cycle(some), 1000)) for kind, some in kinds.items()}


def time_judging(model: Path, folder: Path) -> None:
    kinds, svm = facts_by_length(), save_svm(folder / "svm.pickle")

    def beside_svm(title: str, file: Path, repeats: int = 1) -> float:
        taken = timed(
            title, NEURJUDGE, "predict", model, file, "--out", folder / "out.jsonl", repeats=repeats
        )
        timed("  A TF-IDF SVM's script", *script("plain_predict"), svm, file, repeats=repeats)
        return taken

    timed("--help", NEURJUDGE, "--help", repeats=5)
    torch = timed("Importing torch", sys.executable, "-c", "import torch", repeats=5)
    first = beside_svm("predict, 1 case", write_facts(folder / "facts.jsonl", kinds["typical"][:1]), 5)
    print(f"  Ours takes {first - torch:.2f} s beyond importing torch")
    decided, index = sample_path("cail13k/train.jsonl"), folder / "index"
    timed("index, 10,994 cases", NEURJUDGE, "index", model, decided, "--out", index)
    whole = Judge.load(model, index=index)
    alone = Judge(whole.model.network_alone())
    for kind, facts in kinds.items():
        title = f"predict, 1,000 {kind} facts ({statistics.mean(map(len, facts)):,.0f} characters)"
        beside_svm(title, write_facts(folder / "facts.jsonl", facts))
        compare_features(alone, whole, facts[:300])
    test = sample_path("cail13k/test.jsonl")
    timed("evaluate, 1,541 cases", NEURJUDGE, "evaluate", model, test)
    timed("evaluate --report", NEURJUDGE, "evaluate", model, test, "--report", folder / "report.html")
    many = write_stand_in(folder / "many.jsonl", MANY)
    timed(f"audit, {MANY:,} cases", NEURJUDGE, "audit", "--data", many, "--preset", "cpu")
    beside_svm(f"predict, {MANY:,} cases", many)
    timed(f"evaluate, {MANY:,} cases", NEURJUDGE, "evaluate", model, many)
    timed(f"index, {MANY:,} cases", NEURJUDGE, "index", model, many, "--out", folder / "large-index")


def compare_features(alone: Judge, whole: Judge, facts: list[str]) -> None:
    features: dict[str, tuple[Callable[[], object], int]] = {
        "the network alone": (lambda: alone.predict(facts), len(facts)),
        "by default": (lambda: whole.predict(facts), len(facts)),
        "with similar cases": (lambda: whole.predict(facts, precedents=3), len(facts)),
        "with evidence": (lambda: whole.predict(facts[:5], evidence=True), 5),
    }
    costs = (f"{name} {1000 * seconds(work, 3) / count:.2f}" for name, (work, count) in features.items())
    print(f"  In Python, ms a case: {', '.join(costs)}", flush=True)


def time_training(folder: Path) -> None:
    cases, data, run, search = sample_path("cail13k/train.jsonl"), *(folder / n for n in ("a", "b", "c"))
    timed("audit, 10,994 cases", NEURJUDGE, "audit", "--data", cases, "--preset", "cpu")
    preparing = [NEURJUDGE, "prepare", "--data", cases, "--out"]
    timed("prepare, 10,994 cases, words alone", *preparing, data, "--preset", "cpu")
    timed("prepare, words and BERT's tokens", *preparing, folder / "for-bert")
    timed("  The plain script", *script("plain_prepare"), cases, folder / "plain")

    flags = ["--data", data, "--preset", "cpu", f"--set=train.max_steps={STEPS}"]
    timed(f"train, {STEPS} steps, with word vectors and the blend", NEURJUDGE, "train", *flags, "--out", run)
    search.mkdir()
    for file in run.glob("vectors-*"):
        (search / file.name).symlink_to(file)
    tuning = [NEURJUDGE, "tune", *flags, "--out", search, "--trials", 2]
    timed("tune, two such trials, with those word vectors", *tuning)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        time_judging(Path(sys.argv[1]), Path(temporary))
        time_training(Path(temporary))
