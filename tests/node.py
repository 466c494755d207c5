"""A further node of a test cluster, until it is killed: python -m tests.node CPUS

`ray start` joins only clusters that listen beyond 127.0.0.1, so this does what `ray.cluster_utils` does.
"""

import os
import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    options = RayParams(
        gcs_address=os.environ["RAY_ADDRESS"],
        num_cpus=int(sys.argv[1]),
        num_gpus=0,
        object_store_memory=2**28,
        include_log_monitor=False,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
    )
    options.dashboard_agent_listen_port = 0
    node = Node(options, head=False)
    signal.pause()
