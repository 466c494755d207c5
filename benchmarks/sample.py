"""The real cases that the benchmarks read."""

import os
from pathlib import Path

from neurjudge.cases import Case
from neurjudge.corpus.reading import read_cases
from neurjudge.storage import Location


def sample_path(name: str) -> Path:
    return Path(os.environ["NEURJUDGE_TEST_DATA"]) / name


def sample_cases(name: str, labelled: bool = True) -> list[Case]:
    cases = read_cases(Location.parse(sample_path(name)), labelled)
    return [case for case in cases if isinstance(case, Case)]
