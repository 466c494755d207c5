"""The commands that look at data and prepare it."""

import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from neurjudge.cli.options import Address, AsJson, ColumnNames, Data, Overrides, Preset, with_columns


def prepare(
    data: Data,
    out: Annotated[str, Option(metavar="DIR", help="A new folder for the prepared data.")],
    preset: Preset = None,
    overrides: Overrides = None,
    columns: ColumnNames = "",
    address: Address = None,
) -> None:
    """Check, clean, segment, tokenize and shuffle cases. `train` does this by itself when needed."""
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.config.loading import load_settings
    from neurjudge.corpus.counts import describe_counts
    from neurjudge.corpus.prepared import is_format_1
    from neurjudge.runtime import preparing

    # All BERT presets but the paper's read the same tokens as `small`.
    settings = load_settings(
        preset or "small", with_columns(overrides, columns), resumes_format_1=is_format_1(out)
    )
    with TerminalProgress() as progress:
        prepared = preparing.prepare(data, out, settings, address, progress)
    print(describe_counts(prepared.manifest))
    print(f"The prepared data is in {prepared.folder} (fingerprint {prepared.manifest.fingerprint}).")


def audit(
    data: Data,
    preset: Preset = None,
    overrides: Overrides = None,
    columns: ColumnNames = "",
    as_json: AsJson = False,
) -> None:
    """Check data for flaws. Finds thin labels, long facts, duplicates, unlawful pairs and leaked answers."""
    from neurjudge.cli.tables import print_audit
    from neurjudge.cli.terminal import TerminalProgress
    from neurjudge.config.loading import load_settings
    from neurjudge.runtime import auditing

    settings = load_settings(preset, with_columns(overrides, columns))
    with TerminalProgress() as progress, redirect_stdout(sys.stderr):  # Ray prints its warnings
        findings = auditing.audit(data, settings, progress)
    if as_json or not sys.stdout.isatty():
        sys.stdout.buffer.write(json.dumps(findings, ensure_ascii=False).encode() + b"\n")
    else:
        print_audit(findings)
