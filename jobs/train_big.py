#!/usr/bin/env python3
"""Download, prepare, train on and score CAIL-big. Takes the flags of `neurjudge train`.

ray job submit jobs/train_big.py
ray job submit -- jobs/train_big.py --out s3://bucket/runs/big
"""

from neurjudge.cli.app import run_job
from neurjudge.cli.training import train

if __name__ == "__main__":
    run_job(train, data="cail-big", preset="big", test=True)
