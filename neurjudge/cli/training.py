"""The commands that train. Each imports its work when called, so that --help is quick."""

import shlex
from pathlib import Path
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


def demo(
    out: Annotated[str, Option(metavar="RUN", help="Where to leave the demo's files.")] = "neurjudge-demo",
) -> None:
    """Try the whole pipeline offline, on fictional cases."""
    from neurjudge.cli.judgments import print_judgment
    from neurjudge.cli.terminal import TerminalProgress

    with TerminalProgress() as progress:
        from neurjudge.corpus.fictional import SAMPLE_FACT
        from neurjudge.inference.judge import Judge
        from neurjudge.runtime import demo as runtime

        trained = runtime.demo(out, progress)
    print(f"\nA fictional case that the model has not seen:\n{SAMPLE_FACT}\n")
    print_judgment(Judge.load(trained.model).predict([SAMPLE_FACT])[0])
    model, data = (shlex.quote(str(Path(out) / name)) for name in ("model", "data"))
    print("Try next:")
    print(f"  neurjudge predict {model} --text '被告人王某醉酒驾驶摩托车，酒精含量为150毫克每百毫升。'")
    print(f"  neurjudge evaluate {model} {data}")
    print("  neurjudge train --data cail-small --out runs/small")


def train(
    data: Data,
    out: RunFolder = None,
    preset: Preset = None,
    overrides: Overrides = None,
    workers: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="DDP workers.", show_default="one for each GPU, or else for each node"
        ),
    ] = None,
    columns: ColumnNames = "",
    labels: Labels = None,
    statute: Statute = None,
    init: Annotated[str | None, Option(metavar="MODEL", help="Fine-tune this trained model.")] = None,
    test: Annotated[
        bool, Option(help="Score the test split at the end, as the job does by default.", show_default=False)
    ] = False,
    address: Address = None,
) -> None:
    """Train a model into RUN/model. The same command again resumes."""
    from neurjudge.cli.tables import print_scores
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.runtime import training

    out = out or default_out(data, preset)
    with TerminalProgress() as progress:
        trained = training.train(
            data,
            out,
            preset,
            with_columns(overrides, columns),
            workers=workers,
            statute=statute,
            labels_file=labels,
            address=address,
            init=init,
            test=test,
            progress=progress,
        )
    if trained.test:
        print_scores(trained.test.summary(), "Test")
    print(f"The model is in {trained.model}")


def reproduce(
    data: Data = "cail-small",
    out: RunFolder = None,
    preset: Preset = "paper-gru",
    overrides: Overrides = None,
    variants: Annotated[
        str,
        Option(
            metavar="NAME[:SEEDS],...", help="Models to run, each optionally with its own number of seeds."
        ),
    ] = "neurjudge+,neurjudge,mtl,adc,gcn,att,topjudge,tfidf-svm,word2vec-svm",
    seeds: Annotated[int, Option(min=1, help="Seeds for each variant.")] = 3,
    workers: Annotated[int, Option(min=1, help="DDP workers for each run.")] = 1,
    columns: ColumnNames = "",
    labels: Labels = None,
    statute: Statute = None,
    address: Address = None,
) -> None:
    """Train, test and tabulate the paper's variants and baselines. The same command resumes."""
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.config.loading import load_settings
    from neurjudge.runtime import reproducing

    out = out or default_out(data, preset, "reproduce")
    resumes_format_1 = reproducing.has_format_1_runs(out)
    settings = load_settings(preset, with_columns(overrides, columns), resumes_format_1=resumes_format_1)
    trials = reproducing.parse_trials(variants, seeds, settings.train.seed)
    with TerminalProgress() as progress:
        table = reproducing.reproduce(
            data,
            out,
            settings,
            trials,
            workers=workers,
            statute=statute,
            labels_file=labels,
            address=address,
            progress=progress,
        )
    print(table)
    print(f"table.md, results.json and variants.svg are in {out}")
