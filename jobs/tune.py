#!/usr/bin/env python3
"""Search tau and the lambdas across the cluster. Takes the flags of `neurjudge tune`.

ray job submit jobs/tune.py
ray job submit -- jobs/tune.py --data cail-big --preset big --share 0.1 --trials 48
"""

from neurjudge.cli.app import run_job
from neurjudge.cli.tuning import tune

if __name__ == "__main__":
    run_job(tune, data="cail-small")
