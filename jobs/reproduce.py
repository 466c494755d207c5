#!/usr/bin/env python3
"""Run the paper's variants and baselines across the cluster. Takes the flags of `neurjudge reproduce`.

ray job submit jobs/reproduce.py
ray job submit -- jobs/reproduce.py --preset paper-bert --variants mtl,neurjudge,neurjudge+
"""

from neurjudge.cli.app import run_job
from neurjudge.cli.training import reproduce

if __name__ == "__main__":
    run_job(reproduce)
