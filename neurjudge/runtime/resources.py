"""How many workers a cluster can hold, decided before anything can wait for ever."""

import os
import time
from dataclasses import dataclass
from typing import Self

from neurjudge.errors import NeurJudgeError

MINUTES_FOR_A_NODE = 15  # to boot, and to pull an image that holds CUDA
_CPUS_FOR_A_GPU = 4  # one feeds the GPU, one builds batches, and the rest read Parquet


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int


@dataclass(frozen=True)
class Workers:
    count: int
    cpus: int  # for each
    gpu: float  # for each: 0, 1, or a fraction where runs share a GPU

    def __str__(self) -> str:
        each = f"{self.cpus} CPU{'s' * (self.cpus > 1)}"
        if self.gpu:
            each = "one GPU" if self.gpu == 1 else f"{self.gpu:g} of a GPU"
        return f"one worker with {each}" if self.count == 1 else f"{self.count} workers with {each} each"

    @property
    def resources(self) -> dict[str, float]:
        return {name: each for name, each in (("CPU", self.cpus), ("GPU", self.gpu)) if each}


@dataclass(frozen=True)
class Cluster:
    nodes: list[Node]

    @classmethod
    def current(cls) -> Self:
        import ray

        alive = [entry["Resources"] for entry in ray.nodes() if entry["Alive"]]
        return cls([Node(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in alive])

    @classmethod
    def local(cls) -> Self:
        import torch

        return cls([Node(os.cpu_count() or 1, torch.cuda.device_count())])

    @property
    def gpus(self) -> int:
        return sum(node.gpus for node in self.nodes)

    def plan(self, device: str, count: int | None = None) -> Workers:
        """By default one worker for each GPU, or without GPUs one for each node."""
        if device == "gpu" and not self.gpus:
            raise NeurJudgeError(
                "These settings need a GPU, and Ray sees none. "
                "Use --preset bert-cpu, or --set train.device=cpu."
            )
        if device != "cpu" and self.gpus:
            if count and count > self.gpus:
                raise NeurJudgeError(
                    f"{count} workers need {count} GPUs, and Ray sees {self.gpus}. Lower --workers."
                )
            cpus = min(_CPUS_FOR_A_GPU, *(node.cpus // node.gpus for node in self.nodes if node.gpus))
            return Workers(count or self.gpus, cpus, gpu=1)

        count = count or max(1, sum(node.cpus > 0 for node in self.nodes))
        for cpus in range(max(node.cpus for node in self.nodes), 0, -1):
            if sum(node.cpus // cpus for node in self.nodes) >= count:
                return Workers(count, cpus, gpu=0)
        total = sum(node.cpus for node in self.nodes)
        raise NeurJudgeError(
            f"{count} workers need {count} CPUs, and Ray sees {total}. Lower --workers, or add nodes."
        )

    def share(self, device: str, count: int, runs: int, gpu_share: float = 1) -> tuple[Workers, int]:
        """For several runs of `count` workers: the workers of one, and how many runs fit at once."""
        alone = self.plan(device, count)
        if gpu_share == 1:
            room = self.gpus if alone.gpu else sum(node.cpus for node in self.nodes)
            at_once = min(runs, room // count)
            return Workers(count, self.plan(device, count * at_once).cpus, alone.gpu), at_once
        if not alone.gpu:
            raise NeurJudgeError("--gpu-share needs a GPU, and these trials would use none. Leave it out.")
        if count > 1:
            raise NeurJudgeError("NCCL cannot join workers that share a GPU. Drop --gpu-share or --workers.")
        on_each = int(1 / gpu_share)
        cpus = min(alone.cpus, *(node.cpus // (node.gpus * on_each) for node in self.nodes if node.gpus))
        return Workers(1, cpus, gpu_share), min(runs, self.gpus * on_each)

    def check_free(self, workers: Workers, runs: int = 1) -> int:
        """Other jobs may hold what the cluster has. Returns how many of the runs fit in the rest."""
        import ray

        for _ in range(20):  # resources that an ended job held take a moment to come back
            free = ray.available_resources()
            room = {
                name: int(free.get(name, 0) / (each * workers.count) + 1e-6)
                for name, each in workers.resources.items()
            }
            scarcest = min(room, key=room.__getitem__)
            if room[scarcest] >= runs:
                break
            time.sleep(0.25)
        if not room[scarcest]:
            raise NeurJudgeError(
                f"This needs {workers}, and other jobs leave only "
                f"{free.get(scarcest, 0):g} {scarcest}s free. Wait for them, or lower --workers."
            )
        return min(runs, room[scarcest])
