"""What a user would write to prepare cases: two processes, jieba, and the Hugging Face tokenizer.

python -m benchmarks.plain_prepare CASES.jsonl OUT.parquet
"""

import json
import logging
import os
import sys
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import jieba
import pyarrow as pa
import pyarrow.parquet as pq
from transformers import AutoTokenizer


@cache
def tokenizer() -> Any:
    return AutoTokenizer.from_pretrained("google-bert/bert-base-chinese")


def prepare(lines: list[bytes]) -> pa.Table:
    records = [json.loads(line) for line in lines]
    facts = [record["fact"] for record in records]
    return pa.table(
        {
            "accusation": [record["meta"]["accusation"] for record in records],
            "words": [jieba.lcut(fact) for fact in facts],
            "tokens": tokenizer()(facts, truncation=True, max_length=500)["input_ids"],
        }
    )


if __name__ == "__main__":
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    jieba.setLogLevel(logging.WARNING)
    forking = get_context("fork")  # the default would import transformers a second time
    with Path(sys.argv[1]).open("rb") as file, forking.Pool(2) as pool:
        tables = pool.imap(prepare, iter(lambda: list(islice(file, 1000)), []))
        pq.write_table(pa.concat_tables(tables), sys.argv[2])
