"""`export`: an int8 copy of a model, written only if it judges as well as the original."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from neurjudge.cases import TASKS, Case, Reject
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.reading import read_cases
from neurjudge.errors import NeurJudgeError
from neurjudge.evaluation.evaluate import compare, evaluate
from neurjudge.inference.description import Description
from neurjudge.inference.folder import save_model
from neurjudge.inference.judge import Judge
from neurjudge.progress import SILENT, Progress
from neurjudge.storage import Location

LARGEST_DROP = 0.5  # points of accuracy, in any task
_VALIDATION_CASES = 2000


@dataclass(frozen=True)
class Exported:
    folder: Location
    check: dict[str, Any]  # the cases' count, and for each task both accuracies and the share unchanged


def export_int8(
    model: str, out: str, data: str | None = None, progress: Progress = SILENT, columns: Columns = Columns()
) -> Exported:
    description, folder = Description.read(model), Location.parse(out)
    if description.exported:
        raise NeurJudgeError(f"The model in {description.folder} is already int8.")
    folder.check_empty()
    source = Location.parse(data) if data else description.folder.parent / "data"
    cases = _check_cases(source, bool(data), columns)
    from neurjudge.inference.quantizing import quantized

    judge = Judge.load(description.folder, "cpu")
    progress.say(f"Exporting, then checking on {len(cases):,} cases from {source}.")
    smaller = quantized(judge.model)
    before = evaluate(judge.judge(cases), judge.model.labels, source, progress)
    after = compare(Judge(smaller).judge(cases), smaller.labels, progress)

    check: dict[str, Any] = {"original": description.id, "cases": len(before.gold)}
    old, new = before.summary(), after.summary()
    for place, task in enumerate(TASKS):
        if task not in old:
            continue
        same = sum(a[place] == b[place] for a, b in zip(before.predicted, after.predicted, strict=True))
        original, int8 = old[task]["accuracy"], new[task]["accuracy"]
        if round(original - int8, 2) > LARGEST_DROP:
            raise NeurJudgeError(
                f"int8 lowers {task} accuracy from {original} to {int8} on {check['cases']:,} cases. "
                f"That is over {LARGEST_DROP} points, so nothing was written. Serve the original."
            )
        check[task] = {"original": original, "int8": int8, "unchanged": round(100 * same / check["cases"], 2)}
    smaller.provenance["export"] = check
    save_model(smaller, folder)
    return Exported(folder, check)


def _check_cases(source: Location, named: bool, columns: Columns) -> list[Case | Reject]:
    if prepared := Prepared.find(source):
        return list(islice(prepared.cases("valid"), _VALIDATION_CASES))  # shuffled, so these are a sample
    if not named:
        raise NeurJudgeError(
            "The export must be checked, and no prepared data lies beside this model. "
            "Give --data with labelled cases that it was not trained on."
        )
    return list(read_cases(source, True, columns))
