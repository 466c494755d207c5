"""The commands that put a model to use for others."""

from typing import Annotated

from typer import Option

from neurjudge.cli.options import Address, ColumnNames, IndexOption, ModelFolder
from neurjudge.errors import NeurJudgeError


def serve(
    model: ModelFolder,
    host: Annotated[str, Option(help="Any but a loopback address needs NEURJUDGE_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, metavar="PORT")] = 8000,
    statute: Annotated[
        str | None, Option(metavar="FILE", help="The Criminal Law's text, to show in place of summaries.")
    ] = None,
    index: IndexOption = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as max_replicas=4 or max_cases=64. May be repeated."),
    ] = None,
    metrics_port: Annotated[
        int | None,
        Option(min=1, max=65535, metavar="PORT", help="Open it for Prometheus, on 127.0.0.1."),
    ] = None,
    address: Address = None,
) -> None:
    """Serve a model's API and web page. A new model at the same path rolls in."""
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.runtime import serving

    with TerminalProgress() as progress:
        options = serving.read_options(model, statute, overrides or (), index)
        serving.serve_model(options, host, port, metrics_port, address, progress)


def export(
    model: ModelFolder,
    out: Annotated[str, Option(metavar="DIR", help="A new folder for the exported model.")],
    int8: Annotated[bool, Option("--int8", help="For CPUs, on ONNX Runtime.")] = False,
    data: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Labelled cases to check it on, or a prepared folder.",
            show_default="the run's validation cases",
        ),
    ] = None,
    columns: ColumnNames = "",
) -> None:
    """Export a model for CPU hosts. Refuses if accuracy drops by over half a point."""
    if not int8:
        raise NeurJudgeError("Name the kind of export: add --int8.")
    from neurjudge.cases import scored_tasks
    from neurjudge.cli.tables import print_table
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.corpus.columns import Columns
    from neurjudge.evaluation.exporting import export_int8

    with TerminalProgress() as progress:
        exported = export_int8(model, out, data, progress, Columns.parse(columns))
    checked = scored_tasks(exported.check)
    rows = [[task, *(f"{value:.2f}" for value in exported.check[task].values())] for task in checked]
    print_table(
        ["%", "Original", "int8", "Same answer"], rows, f"Accuracy on {exported.check['cases']:,} cases"
    )
    print(f"The int8 model is in {exported.folder}")
