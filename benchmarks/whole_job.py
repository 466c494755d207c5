"""Runs jobs/train_big.py on a stand-in of CAIL-big, and then transformers' Trainer on the same raw cases.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.whole_job [--cases N] [--no-peers] [-- FLAG ...]

It needs a GPU, and a Ray head that was started in the repository's root. The flags go to the job.
"""

import argparse
import json
import subprocess
import tempfile
from itertools import islice
from pathlib import Path

import transformers

from benchmarks.plain_server import ENCODER, MAX_TOKENS
from benchmarks.plain_trainer import time_trainers
from benchmarks.stand_in import write_stand_in

TRAINER_STEPS, TRAINER_BATCH_SIZE = 48, 256
TEST_FRACTION = 0.116  # as in CAIL-big


def print_trainer_rates(file: Path, case_count: int) -> None:
    sample_size = TRAINER_STEPS * TRAINER_BATCH_SIZE
    with file.open("rb") as lines:
        records = list(map(json.loads, islice(lines, 0, None, max(1, case_count // sample_size))))
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER, do_lower_case=True)
    encoded = tokenizer([record["fact"] for record in records], truncation=True, max_length=MAX_TOKENS)
    charges: dict[str, int] = {}
    cases = [
        {"input_ids": ids, "labels": charges.setdefault(record["meta"]["accusation"][0], len(charges))}
        for ids, record in zip(encoded.input_ids, records, strict=True)
    ]
    print(f"The Trainer reads {sum(map(len, encoded.input_ids)) / len(cases):.0f} tokens a case")

    def build_model() -> object:
        return transformers.AutoModelForSequenceClassification.from_pretrained(
            ENCODER, num_labels=len(charges)
        )

    for title, rate in time_trainers(build_model, cases, TRAINER_STEPS, TRAINER_BATCH_SIZE):
        print(f"{title:<32}{rate:>10.0f} cases/s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_600_000)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("flags", nargs="*")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as directory:
        file = write_stand_in(Path(directory, "raw/train.jsonl"), options.cases)
        write_stand_in(file.with_name("test.jsonl"), int(TEST_FRACTION * options.cases), seed=1)
        flags = ["--data", str(file.parent), "--out", f"{directory}/run", "--set", "train.epochs=1"]
        subprocess.run(
            ["ray", "job", "submit", "--", "jobs/train_big.py", *flags, *options.flags], check=True
        )
        if not options.no_peers:
            print_trainer_rates(file, options.cases)


if __name__ == "__main__":
    main()
