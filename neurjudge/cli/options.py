"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    str,
    Option(
        "--data",
        metavar="DATA",
        help="cail-small, cail-big, the official zip, a folder of train/valid/test files, one file, "
        "a folder of judgments, or a prepared folder. A path or a URI.",
    ),
]
Preset = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="demo, cpu, bert-cpu, small, big, paper-gru, paper-bert, or a YAML file of settings.",
    ),
]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated.")
]
Address = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="The Ray cluster to use. Without it or RAY_ADDRESS, Ray runs embedded."),
]
JudgingWorkers = Annotated[
    int | None,
    Option(
        "--workers",
        min=1,
        metavar="N",
        help="Judge a file on N Ray workers.",
        show_default="all, for a large file",
    ),
]
ModelFolder = Annotated[str, Argument(metavar="MODEL", help="A model folder, such as RUN/model.")]
IndexOption = Annotated[
    str | None,
    Option("--index", metavar="DIR", help="Show similar cases from this `neurjudge index` folder."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, as a pipe gets by default.")]
RunFolder = Annotated[
    str | None, Option(metavar="RUN", help="The run's folder or URI. By default, one in ~/neurjudge-runs.")
]
Statute = Annotated[
    str | None, Option(metavar="FILE", help="The Criminal Law's text, to describe the articles.")
]
Labels = Annotated[
    str | None, Option(metavar="FILE", help="YAML that describes your own charges and articles.")
]
ColumnNames = Annotated[
    str,
    Option(
        "--columns",
        metavar="ROLE=NAME,...",
        help="Unusual headers, as in fact=经过,charge=定性. Also id, article, term, life, death.",
    ),
]


def with_columns(overrides: list[str] | None, columns: str) -> list[str]:
    from neurjudge.corpus.columns import Columns

    Columns.parse(columns)  # a mistake shows now, and not after Ray has started
    return [*(overrides or ()), *([f"data.columns={columns}"] if columns else [])]


def default_out(*names: str | None) -> str:
    """Absolute, because a job's working directory may be temporary."""
    return "~/neurjudge-runs/" + "-".join(Path(name).absolute().stem for name in names if name)
