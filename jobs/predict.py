#!/usr/bin/env python3
"""Judge a file of cases on all the cluster's workers. Takes the arguments of `neurjudge predict`.

ray job submit -- jobs/predict.py s3://bucket/runs/big/model /data/cases.jsonl --out /data/judgments.parquet
"""

import os

from neurjudge.cli.app import run_job
from neurjudge.cli.judging import predict

if __name__ == "__main__":
    run_job(predict, address=os.environ.get("RAY_ADDRESS"))
