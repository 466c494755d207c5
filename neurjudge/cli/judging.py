"""The commands that judge cases, and index them."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, redirect_stdout
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from neurjudge.cases import Case, Extras, Judgment, Place, Reject
from neurjudge.cli.options import Address, AsJson, ColumnNames, IndexOption, JudgingWorkers, ModelFolder
from neurjudge.errors import NeurJudgeError

if TYPE_CHECKING:
    from neurjudge.corpus.columns import Columns
    from neurjudge.progress import Progress
    from neurjudge.runtime.predicting import Judged
    from neurjudge.storage import Location


def predict(
    model: ModelFolder,
    file: Annotated[
        str | None,
        Argument(
            metavar="[FILE|-]", help="JSON, CSV, xlsx or Parquet cases, a document, or a folder of them."
        ),
    ] = None,
    text: Annotated[list[str] | None, Option(help="The facts of one case. May be repeated.")] = None,
    out: Annotated[str | None, Option(metavar="FILE", help="Write .jsonl, .parquet, .csv or .xlsx.")] = None,
    as_json: AsJson = False,
    columns: ColumnNames = "",
    assume_charge: Annotated[str | None, Option(metavar="NAME", help="What if this is the charge?")] = None,
    assume_article: Annotated[int | None, Option(metavar="N", help="What if this is the article?")] = None,
    evidence: Annotated[
        bool, Option("--evidence", help="Mark the clauses that each judgment rests on. Much slower.")
    ] = False,
    index: IndexOption = None,
    precedents: Annotated[
        int | None, Option(min=1, max=100, metavar="N", help="How many similar cases.", show_default="3")
    ] = None,
    contest: Annotated[bool, Option("--contest", help="Write the CAIL2018 contest's format.")] = False,
    workers: JudgingWorkers = None,
    address: Address = None,
) -> None:
    """Predict the charge, article and term of each case."""
    from neurjudge.cli.judgments import print_judgment
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.corpus.columns import Columns
    from neurjudge.corpus.records import assumption_of
    from neurjudge.inference.description import Description
    from neurjudge.inference.precedents import DEFAULT_COUNT, IndexFolder, Precedents
    from neurjudge.inference.writing import write_contest_answers, write_json_lines, writer_for
    from neurjudge.runtime import predicting
    from neurjudge.runtime.session import check_outlives_job
    from neurjudge.storage import Location

    source, cases = _cases_to_judge(file, text, Columns.parse(columns))
    target = Location.parse(out) if out else None
    if target and (target.is_folder() or (source and target.holds(source))):
        raise NeurJudgeError(f"--out {out} is a folder or the input itself. Name a new file.")
    write = writer_for(out) if out else write_json_lines
    if contest:
        if write is not write_json_lines:
            raise NeurJudgeError("The contest's format is JSON Lines. End --out with .jsonl or .json.")
        write = write_contest_answers
    if precedents and not index:
        raise NeurJudgeError("Similar cases come from an index. Give --index, made by `neurjudge index`.")
    if out:
        check_outlives_job(out)
    if not source and (workers or address):
        raise NeurJudgeError("Workers judge a file. Give one, or leave out --workers and --address.")
    description, assumed = Description.read(model), assumption_of(assume_charge, assume_article)
    predicting.check_assumption(description, assumed)
    similar = Precedents(IndexFolder.read(index, description)) if index else None
    extras = Extras(evidence, (precedents or DEFAULT_COUNT) if similar else 0)

    with TerminalProgress() as progress:
        order = predicting.Order(description, extras, assumed)
        with closing(predicting.judge_all(order, cases, workers, address, progress)) as judged:
            whole = predicting.with_precedents(judged, similar, extras.precedents) if similar else judged
            judgments = _counted(
                whole, "--text" if text else file if source else "standard input", bool(out), progress
            )
            if target:
                with target.create() as sink:
                    write(sink, judgments)
            elif as_json or contest or not sys.stdout.isatty():
                data = sys.stdout.buffer
                with redirect_stdout(sys.stderr):  # Ray prints its warnings
                    write(data, judgments)
            else:
                for judgment in judgments:
                    print_judgment(judgment)


def _counted(judged: Iterator[Judged], source: object, shown: bool, progress: Progress) -> Iterator[Judgment]:
    """Says at the end how many cases failed, and fails if all did."""
    from neurjudge.corpus.reading import check_mostly_good

    good, bad, abstained, first = 0, 0, 0, None
    for case, judgment in judged:
        yield judgment
        if judgment.error:
            bad, first = bad + 1, first or Reject(judgment.id, case.place, judgment.error)
        else:
            good, abstained = good + 1, abstained + judgment.abstain
        if shown and good % 64 == 0:
            progress.advance("Judging", good, float("inf"), f"{good:,} cases")
    if not good:
        if source == "--text" and first:
            raise NeurJudgeError(f"--text cannot be judged: the {first.reason}.")
        check_mostly_good(source, good, bad, first)
    if first:
        progress.say(f"{bad:,} of {good + bad:,} cases could not be judged ({first.place}: {first.reason}).")
    if abstained and shown:
        progress.say(f"The model abstains on {abstained:,} of {good:,} cases.")


def index(
    model: ModelFolder,
    file: Annotated[
        str, Argument(metavar="FILE", help="Decided cases, or a prepared folder for its training split.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="A new folder. It will hold the cases' text.")],
    columns: ColumnNames = "",
    workers: JudgingWorkers = None,
    address: Address = None,
) -> None:
    """Index decided cases, so that predict and serve can show similar ones."""
    from neurjudge.cli.terminal import TerminalProgress, printable
    from neurjudge.corpus.columns import Columns
    from neurjudge.runtime.indexing import index_cases

    with TerminalProgress() as progress:
        count = index_cases(model, file, out, Columns.parse(columns), workers, address, progress)
    print(
        printable(f"{count:,} cases are indexed in {out}. It holds their text, so guard it as you do them.")
    )


def _cases_to_judge(
    file: str | None, texts: list[str] | None, columns: Columns
) -> tuple[Location | None, Iterable[Case | Reject]]:
    """With their file, if they are in one."""
    from neurjudge.corpus.case_files import cases_in
    from neurjudge.corpus.reading import read_pipe
    from neurjudge.storage import Location

    if texts and file:
        raise NeurJudgeError("Give either a file or --text, not both.")
    if texts:
        return None, (
            Case(str(number), text, place=Place(number, "text")) for number, text in enumerate(texts, 1)
        )
    if file is None and sys.stdin.isatty():
        raise NeurJudgeError("There is nothing to judge. Give a file, or --text with the facts of a case.")
    if file is None or file == "-":
        return None, read_pipe(sys.stdin.buffer, "standard input", columns)
    source = Location.parse(file)
    return source, cases_in(source, False, columns)
