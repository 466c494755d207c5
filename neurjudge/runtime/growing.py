"""Asking a cluster's autoscaler for the nodes that a command needs."""

from neurjudge.errors import NeurJudgeError
from neurjudge.progress import Progress
from neurjudge.runtime.resources import MINUTES_FOR_A_NODE, Cluster

_NODE_GROUP = "ray.io/node-group"  # KubeRay and `ray up` label their nodes with it


def cluster_for(device: str, workers: int | None, progress: Progress) -> Cluster:
    """The running nodes. Where an autoscaler may add more, it first gets the time to."""
    import ray

    if any(_NODE_GROUP in node["Labels"] for node in ray.nodes()):
        if device == "cpu" or (device == "auto" and not Cluster.current().gpus):
            _wait_for("CPU", workers or 1, progress)
        if device == "gpu" or (device == "auto" and Cluster.current().gpus):  # which may have just arrived
            _wait_for("GPU", workers or 1, progress)
    return Cluster.current()


def _wait_for(resource: str, count: int, progress: Progress) -> None:
    import ray

    # Unlike `request_resources`, this demand ends with the command, so a killed job keeps no GPUs rented.
    demand = ray.util.placement_group([{resource: 1}] * count)
    wanted = f"{count} free {resource}{'s' * (count > 1)}"
    try:
        if not demand.wait(3):
            progress.say(f"Waiting up to {MINUTES_FOR_A_NODE} minutes for the cluster to have {wanted}.")
            if not demand.wait(60 * MINUTES_FOR_A_NODE):
                raise NeurJudgeError(
                    f"The cluster did not get {wanted} in {MINUTES_FOR_A_NODE} minutes. "
                    "See its autoscaler's limits with `ray status`, or lower --workers."
                )
    finally:
        ray.util.remove_placement_group(demand)
