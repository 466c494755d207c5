"""Commands and Ray clusters in processes of their own."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import requests

from neurjudge.runtime.session import embedded_environment

ROOT = Path(__file__).parents[1]
_NOT_INHERITED = ("RAY_ADDRESS", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "NEURJUDGE_API_KEY")
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}


def run(*command, cwd=ROOT, env=ENVIRONMENT):
    arguments = list(map(str, command))
    return subprocess.run(
        arguments, cwd=cwd, env=env, text=True, timeout=600, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


@contextmanager
def started(*command, env=ENVIRONMENT, log=os.devnull):
    """Ends the process afterwards, and whatever it started."""
    with open(log, "w") as output:  # noqa: PTH123
        process = psutil.Popen(list(map(str, command)), cwd=ROOT, env=env, stdout=output, stderr=output)
    try:
        yield process
    finally:
        kill_family(process)


def kill_family(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def find_child(process, title):
    for member in process.children(recursive=True):
        with suppress(psutil.Error):
            if title in " ".join(member.cmdline()):
                return member
    return None


def wait_for(condition, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert (process is None or process.poll() is None) and time.monotonic() < deadline
        time.sleep(0.1)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def cluster(*cpus, **variables):
    """A head and further nodes on this machine, with these CPUs. Gives the environment of its clients."""
    with (
        tempfile.TemporaryDirectory(prefix="nj-", dir="/tmp", ignore_cleanup_errors=True) as private,
        ExitStack() as nodes,
    ):
        port, dashboard = free_port(), free_port()
        env = ENVIRONMENT | embedded_environment(Path(private), os.environ) | variables
        env["RAY_API_SERVER_ADDRESS"] = env["RAY_DASHBOARD_ADDRESS"] = f"http://127.0.0.1:{dashboard}"
        ports = [f"--port={port}", f"--dashboard-port={dashboard}"]
        options = [f"--num-cpus={cpus[0]}", "--num-gpus=0", f"--dashboard-agent-listen-port={free_port()}"]
        head = nodes.enter_context(started("cluster/head.sh", *ports, *options, env=env))
        wait_for(lambda: _alive(env), head)
        env["RAY_ADDRESS"] = f"127.0.0.1:{port}"
        for count in cpus[1:]:
            nodes.enter_context(node(env, count))
        wait_for(lambda: run("ray", "job", "submit", "true", env=env).returncode == 0)
        yield env


@contextmanager
def node(env, cpus, wrapper=()):
    before = _alive(env)
    with started(*wrapper, sys.executable, "-m", "tests.node", cpus, env=env) as process:
        wait_for(lambda: _alive(env) - before, process)
        yield process


def deployed(config, env):
    """Gives the Serve application's status once its deployment has succeeded or failed."""
    assert run("serve", "deploy", config, env=env).returncode == 0

    def settled():
        application = _dashboard("serve/applications/", env)["applications"]["neurjudge"]
        return application["status"] in ("RUNNING", "DEPLOY_FAILED") and application

    return wait_for(settled)


def _alive(env):
    with suppress(requests.RequestException):
        return {
            n["node_id"]
            for n in _dashboard("v0/nodes", env)["data"]["result"]["result"]
            if n["state"] == "ALIVE"
        }
    return set()


def _dashboard(route, env):
    token = {"Authorization": f"Bearer {env['RAY_AUTH_TOKEN']}"}
    response = requests.get(f"{env['RAY_DASHBOARD_ADDRESS']}/api/{route}", headers=token, timeout=60)
    response.raise_for_status()
    return response.json()
