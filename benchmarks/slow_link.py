"""Times two CPU workers whose gradients cross a rate-limited link between two network namespaces.

    python -m benchmarks.slow_link [--megabits N [N ...]]

Needs root and iproute2. The network is that of the preset bert-cpu, with random weights and tokens.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

from benchmarks.train_step import Workload, build_random_texts, build_targets
from neurjudge.config.settings import EncoderSettings, Settings, TrainSettings
from neurjudge.training.step import Step

INTERFACE, CASES_PER_WORKER, TOKENS_PER_CASE, STEP_COUNT = "link0", 4, 120, 3


def run_command(command: str) -> None:
    subprocess.run(command.split(), check=True)


@contextmanager
def create_namespaces() -> Iterator[list[str]]:
    names = [f"neurjudge-{os.getpid()}-{rank}" for rank in range(2)]
    with ExitStack() as stack:
        for name in names:
            run_command(f"ip netns add {name}")
            stack.callback(run_command, f"ip netns delete {name}")
        run_command(f"ip -n {names[0]} link add {INTERFACE} type veth peer name {INTERFACE} netns {names[1]}")
        for rank, name in enumerate(names):
            run_command(f"ip -n {name} address add 10.0.0.{rank + 1}/24 dev {INTERFACE}")
            run_command(f"ip -n {name} link set {INTERFACE} up")
        yield names


def run_worker(rank: int, rendezvous: str, rates: list[int]) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", rendezvous, rank=rank, world_size=2)
    settings = Settings(
        encoder=EncoderSettings(freeze_embeddings=True), train=TrainSettings(label_refresh=10**6)
    )
    learner = Workload("phrases", 2, torch.device("cpu"), settings, STEP_COUNT).build_learner()
    facts = build_random_texts([TOKENS_PER_CASE] * CASES_PER_WORKER)
    step = Step(learner.path.collate(facts, build_targets(np.arange(CASES_PER_WORKER))), 2 * CASES_PER_WORKER)
    learner.learn(step)  # encodes the labels
    for megabits in rates:
        run_command(f"tc qdisc replace dev {INTERFACE} root tbf rate {megabits}mbit burst 1mb latency 100ms")
        for dtype in (torch.bfloat16, torch.float32):
            learner.exchange_dtype = dtype
            dist.barrier()
            learner.timer.restart()
            for _ in range(STEP_COUNT):
                learner.learn(step)
            phases = learner.timer.collect_seconds()
            means = torch.tensor([phases["compute"], phases["communication"], sum(phases.values())])
            dist.all_reduce(means)
            compute, communication, total = (means / 2 / STEP_COUNT).tolist()
            megabytes = learner.gradients.flat.numel() * dtype.itemsize / 1e6
            if rank == 0:
                print(
                    f"{megabits:>6} Mbit/s, {dtype}: "
                    f"{megabytes:.0f} MB need {8 * megabytes / megabits:.2f} s; "
                    f"communication {communication:.2f} s, compute {compute:.2f} s; "
                    f"{(total - communication + compute) / total:.2f} times one worker's speed",
                    flush=True,
                )
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabits", type=int, nargs="+", default=[10_000, 1000, 100])
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        run_worker(int(options.worker[0]), options.worker[1], options.megabits)
        return
    with create_namespaces() as names, tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "benchmarks.slow_link", *sys.argv[1:], "--worker"]
        rendezvous, env = (
            Path(directory, "rendezvous").as_uri(),
            os.environ | {"GLOO_SOCKET_IFNAME": INTERFACE},
        )
        workers = [
            subprocess.Popen(["ip", "netns", "exec", name, *command, str(rank), rendezvous], env=env)
            for rank, name in enumerate(names)
        ]
        try:
            status = os.waitstatus_to_exitcode(os.wait()[1]) or os.waitstatus_to_exitcode(os.wait()[1])
        finally:
            for worker in workers:
                worker.kill()
    sys.exit(status)


if __name__ == "__main__":
    main()
