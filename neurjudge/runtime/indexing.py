"""`index`: decided cases into an index of precedents."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from neurjudge.cases import Case, Extras, Reject
from neurjudge.corpus.case_files import labelled_cases
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.reading import check_mostly_good
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.description import Description, original_id
from neurjudge.inference.precedents import write_index
from neurjudge.progress import SILENT, Progress
from neurjudge.runtime.predicting import Judged, Order, judge_all
from neurjudge.runtime.session import check_outlives_job
from neurjudge.storage import Location


def index_cases(
    model: str,
    source: str,
    out: str,
    columns: Columns = Columns(),
    workers: int | None = None,
    address: str | None = None,
    progress: Progress = SILENT,
) -> int:
    """Of a file, a folder of judgments, or a prepared folder's training cases. Returns their number."""
    description, folder = Description.read(model), Location.parse(out)
    if description.folder.holds(folder):
        raise NeurJudgeError("An index holds the cases' text, so it stays out of the model's folder.")
    check_outlives_job(out)
    folder.check_empty()
    order, cases = Order(description, Extras(precedents=1)), labelled_cases(source, columns, "train")
    with closing(judge_all(order, cases, workers, address, progress)) as judged:
        vectors = _with_vectors(judged, source, progress)
        return write_index(vectors, original_id(description.id, description.provenance), folder)


def _with_vectors(judged: Iterable[Judged], source: str, progress: Progress) -> Iterator[tuple[Case, Any]]:
    good, bad, first = 0, 0, None
    for case, judgment in judged:
        if isinstance(case, Case) and judgment.key:
            yield case, judgment.key[1]
            good += 1
            if good % 512 == 0:
                progress.advance("Indexing", good, float("inf"), f"{good:,} cases")
        else:
            bad, first = bad + 1, first or Reject(case.id, case.place, str(judgment.error))
    check_mostly_good(source, good, bad, first)
    if first:
        progress.say(f"Left out {bad:,} bad records ({first.place}: {first.reason}).")
