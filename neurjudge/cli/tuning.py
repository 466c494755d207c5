"""The command that searches settings."""

import shlex
from typing import Annotated

from typer import Option

from neurjudge.cli.options import (
    Address,
    ColumnNames,
    Data,
    Labels,
    Overrides,
    Preset,
    RunFolder,
    Statute,
    default_out,
    with_columns,
)


def tune(
    data: Data,
    out: RunFolder = None,
    preset: Preset = None,
    overrides: Overrides = None,
    trials: Annotated[
        int, Option(min=1, metavar="N", help="Trials in all, the default settings first.")
    ] = 12,
    minutes: Annotated[
        float | None,
        Option(min=0, metavar="M", help="After this long, pause each trial at its next validation."),
    ] = None,
    space: Annotated[str | None, Option(metavar="FILE", help="YAML with more settings to search.")] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The validation score to rank by, such as term_accuracy.",
            show_default="mean_f1",
        ),
    ] = None,
    share: Annotated[float, Option(metavar="FRACTION", help="Of the training cases, for each trial.")] = 1.0,
    workers: Annotated[int, Option(min=1, metavar="N", help="DDP workers for each trial.")] = 1,
    gpu_share: Annotated[float, Option(metavar="FRACTION", help="Of a GPU, for each trial.")] = 1.0,
    parallel: Annotated[
        int | None, Option(min=1, metavar="N", help="Most trials at once.", show_default="as many as fit")
    ] = None,
    columns: ColumnNames = "",
    labels: Labels = None,
    statute: Statute = None,
    test: Annotated[
        bool, Option(help="Score the winner and the default on the test split at the end.")
    ] = False,
    address: Address = None,
) -> None:
    """Search tau, the lambdas and other settings. The same command again continues."""
    from neurjudge.cli.tables import print_scores, print_trials
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.runtime import tuning

    out = out or default_out(data, preset, "tune")
    with TerminalProgress() as progress:
        tuned = tuning.tune(
            data,
            out,
            preset,
            [*with_columns(overrides, columns), *([f"train.metric={metric}"] if metric else [])],
            tuning.Budget(trials, minutes, share, workers, gpu_share, parallel),
            space_file=space,
            statute=statute,
            labels_file=labels,
            address=address,
            test=test,
            progress=progress,
        )
    print_trials(tuned.ledger.ranking(), tuned.winner)
    for name, summary in tuned.test.items():
        print_scores(summary, f"Test, {name}")
    print(f"model/, best.yaml, trials.csv and search.html are in {tuned.ledger.folder}")
    if share < 1:
        best = shlex.quote(str(tuned.ledger.folder / "best.yaml"))
        print(f"That model saw {share:.0%} of the training cases. For all of them:")
        files = {"--statute": statute, "--labels": labels}
        law = "".join(f" {flag} {shlex.quote(file)}" for flag, file in files.items() if file)
        print(f"  neurjudge train --data {shlex.quote(data)} --preset {best}{law}")
