"""The `neurjudge` command, and the way jobs run one of its commands."""

import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Any

import typer

from neurjudge.cli import data, judging, scoring, serving, training, tuning
from neurjudge.errors import NeurJudgeError, first_line

# Tracebacks stay plain: the pretty ones can print local variables, and those hold court files.
_STYLE: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


def main() -> None:
    app = typer.Typer(
        help="Legal judgment prediction for Chinese criminal cases.", no_args_is_help=True, **_STYLE
    )
    for command in (
        training.demo,
        data.audit,
        data.prepare,
        training.train,
        tuning.tune,
        scoring.evaluate,
        scoring.score,
        judging.predict,
        judging.index,
        serving.export,
        serving.serve,
        training.reproduce,
    ):
        app.command()(command)
    _run(app)


def run_job(command: Callable[..., None], **defaults: Any) -> None:
    """Run one command as a script, with other defaults for its options."""
    app = typer.Typer(**_STYLE)
    app.command(context_settings={"default_map": defaults})(command)
    _run(app)


def _run(app: typer.Typer) -> None:
    gc.set_threshold(100_000)  # at Python's default, a short command spends a tenth of its time collecting
    # transformers would list every layer that `encoder.layers` leaves out, and draw a bar for loading.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # where the locale has no Chinese
    try:
        app()
    except (NeurJudgeError, OSError) as error:
        from neurjudge.cli.terminal import printable

        message = str(error) if isinstance(error, NeurJudgeError) else f"{first_line(error)}."
        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2)
