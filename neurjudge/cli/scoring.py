"""The commands that compare answers with the courts' verdicts."""

import json
import sys
from contextlib import closing, redirect_stdout
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from neurjudge.cli.options import Address, AsJson, ColumnNames, JudgingWorkers, ModelFolder
from neurjudge.errors import NeurJudgeError

GoldFile = Annotated[str, Argument(metavar="FILE", help="Labelled cases, or a prepared folder's test split.")]


def evaluate(
    model: ModelFolder,
    file: GoldFile,
    as_json: AsJson = False,
    columns: ColumnNames = "",
    report: Annotated[
        str | None, Option(metavar="FILE.html", help="Also write a page of charts, errors and examples.")
    ] = None,
    checks: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Give each figure's interval, and check behaviour and evidence on N cases.",
            show_default="200 for a report",
        ),
    ] = None,
    network_alone: Annotated[
        bool, Option("--network-alone", help="Score NeurJudge+ itself, without the blend and the law.")
    ] = False,
    workers: JudgingWorkers = None,
    address: Address = None,
) -> None:
    """Score a model on labelled cases. Gives accuracy and macro precision, recall and F1."""
    from neurjudge.cli.tables import print_scores, print_table
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.corpus.case_files import labelled_cases
    from neurjudge.corpus.columns import Columns
    from neurjudge.evaluation import evaluate as evaluating
    from neurjudge.evaluation.checks import DEFAULT_CASES, run_checks, spelled
    from neurjudge.inference.description import Description
    from neurjudge.runtime.predicting import Order, judge_all

    if report and not report.lower().endswith((".html", ".htm")):
        raise NeurJudgeError(f"--report writes a web page. Name an .html file, not {report}.")
    names, order = Columns.parse(columns), Order(Description.read(model), network_alone=network_alone)
    cases, figures = labelled_cases(file, names), {}
    with TerminalProgress() as progress, redirect_stdout(sys.stderr):  # Ray prints its warnings
        with closing(judge_all(order, cases, workers, address, progress)) as judged:
            evaluation = evaluating.evaluate(judged, order.model.labels, file, progress)
        if checks or report:
            progress.say("Checking behaviour and evidence.")
            judge = order.load_judge()
            figures = run_checks(judge, evaluation, cases, checks or DEFAULT_CASES)
        if report:
            from neurjudge.evaluation.report import write_report

            progress.say(f"The report is in {write_report(judge, evaluation, figures, file, report, names)}")
    summary = evaluation.summary()
    if network_alone:
        summary.pop("reliability", None)  # the calibration is the blend's
    if as_json or not sys.stdout.isatty():
        checked = {"checks": {name: asdict(figure) for name, figure in figures.items()}} if checks else {}
        print(json.dumps(summary | checked))
        return
    print_scores(summary, file)
    if checks:
        rows = [
            [spelled(name), f"{f.value:.1f}", "{:.1f}–{:.1f}".format(*f.interval), f"{f.cases:,}"]
            for name, f in figures.items()
        ]
        print()
        print_table(["", "Result", "95% interval", "Cases"], rows, "Checks")


def score(
    answers: Annotated[str, Argument(metavar="ANSWERS", help="One line a case, as from predict --contest.")],
    file: GoldFile,
    as_json: AsJson = False,
    columns: ColumnNames = "",
) -> None:
    """Score any system's answers as the CAIL2018 contest did."""
    from neurjudge.cli.tables import print_contest
    from neurjudge.corpus.case_files import labelled_cases
    from neurjudge.corpus.columns import Columns
    from neurjudge.evaluation.contest import score_submission
    from neurjudge.storage import Location

    summary = score_submission(Location.parse(answers), labelled_cases(file, Columns.parse(columns)))
    if as_json or not sys.stdout.isatty():
        print(json.dumps(summary))
    else:
        print_contest(summary["contest"])
