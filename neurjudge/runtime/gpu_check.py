"""Checks that torch can run on each GPU, before anything is downloaded or prepared."""

import socket
import warnings

from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.runtime.resources import Workers

_TIMEOUT_SECONDS = 300


def check_gpus(workers: Workers) -> None:
    """Check every free GPU of the cluster, since Ray may place the `workers` on any of them."""
    import ray
    from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

    gpu_count = int(ray.available_resources().get("GPU", 0)) if workers.gpu else 0
    if not gpu_count:
        return
    # One bundle for each GPU, so that none is checked twice.
    group = ray.util.placement_group([{"GPU": 1}] * gpu_count)
    probe = ray.remote(num_cpus=0, num_gpus=1, max_retries=0)(_probe_gpu)
    try:
        probes = [
            probe.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group, index)).remote()
            for index in range(gpu_count)
        ]
        problems = ray.get(probes, timeout=_TIMEOUT_SECONDS)
    except ray.exceptions.RayError as error:
        raise NeurJudgeError(
            f"The check of {gpu_count} GPUs did not finish ({first_line(getattr(error, 'cause', error))}). "
            "See `ray status` and each node's nvidia-smi."
        ) from error
    finally:
        ray.util.remove_placement_group(group)
    if problem := next(filter(None, problems), None):
        raise NeurJudgeError(problem)


def _probe_gpu() -> str | None:
    import ray

    if problem := get_gpu_problem():
        return f"GPU {ray.get_gpu_ids()[0]} of the node {socket.gethostname()} is not usable: {problem}."
    return None


def get_gpu_problem() -> str | None:
    """Return why torch cannot run on this process's GPU, with the fix, or None if it can."""
    import torch

    if torch.version.cuda is None and torch.version.hip is None:
        return f"torch {torch.__version__} is a CPU build. Install a CUDA build, or set train.device=cpu"
    try:
        with warnings.catch_warnings(action="ignore"):
            matrix = torch.ones(64, 64, device="cuda")
            total = (matrix @ matrix).sum().item()
    except RuntimeError as error:
        requirement = f"torch {torch.__version__} needs a driver for CUDA {torch.version.cuda}"
        if torch.cuda.is_initialized():
            major, minor = torch.cuda.get_device_capability()
            requirement = (
                f"it is a {torch.cuda.get_device_name()} (sm_{major}{minor}), and torch {torch.__version__} "
                f"is built for {', '.join(torch.cuda.get_arch_list())}"
            )
        return (
            f"{first_line(error)}; {requirement}. Install a matching driver or torch, or set train.device=cpu"
        )
    return None if total == 64**3 else f"a matrix product summed to {total}, not {64**3}. Replace the node"
