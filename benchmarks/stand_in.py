"""A stand-in for CAIL-big: real cases, varied until all are distinct. Good for speed and memory only."""

import json
import random
from pathlib import Path

from benchmarks.sample import sample_path

_DIGITS, _SURNAMES = "0123456789", "王李张刘陈杨黄赵吴周"


def write_stand_in(file: Path, cases: int, seed: int = 0) -> Path:
    """In runs by charge, as CAIL's own files are."""
    with sample_path("cail13k/train.jsonl").open("rb") as sample:
        records = sorted(map(json.loads, sample), key=lambda record: record["meta"]["accusation"])
    draw = random.Random(seed)
    swaps = [
        str.maketrans(_DIGITS + _SURNAMES, "".join(draw.sample(_DIGITS, 10) + draw.sample(_SURNAMES, 10)))
        for _ in range(997)
    ]
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as out:
        for number in range(cases):
            record = records[number * len(records) // cases]
            fact = f"第{seed}-{number}号。{record['fact'].translate(swaps[number % len(swaps)])}"
            print(json.dumps(record | {"fact": fact}, ensure_ascii=False), file=out)
    return file
