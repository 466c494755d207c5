"""Runs every benchmark of speed in turn, or those that are named.

    NEURJUDGE_TEST_DATA=... python -m benchmarks MODEL [NAME ...]

MODEL is trained with the preset cpu.
"""

import subprocess
import sys

if len(sys.argv) < 2:
    sys.exit(__doc__)
model, *named = sys.argv[1:]
ARGUMENTS = {
    "commands": [model],
    "train_step": [],
    "ray_share": [model],
    "race": [],
    "serving": [model],
    "precedents": [model],
    "scale": [],
    "slow_link": [],
}
if unknown := set(named) - ARGUMENTS.keys():
    sys.exit(f"There is no benchmark {unknown.pop()}. There are {', '.join(ARGUMENTS)}.")
for name in named or ARGUMENTS:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *ARGUMENTS[name]], check=True)
