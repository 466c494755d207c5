"""Joining a Ray cluster, or starting a private one that talks to nothing beyond this machine."""

import json
import logging
import os
import secrets
import shutil
import site
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from neurjudge.errors import NeurJudgeError, first_line

_LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
_LONGEST_RAY_FOLDER = 38  # Ray's socket paths fail beyond it
_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process, so a second session needs the same


@dataclass(frozen=True)
class Session:
    # Set for embedded Ray: a folder that only this user can read, removed when the session ends.
    private: Path | None = None


def embedded_environment(private: Path, current: Mapping[str, str]) -> dict[str, str]:
    """What embedded Ray is started with. Makes the files that it needs under `private`."""
    # A starting head asks cloud metadata addresses where it runs, even with usage statistics off, unless its
    # home holds this file. It gets a home of its own, so that the user's is left alone.
    (private / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(private),
        "USERPROFILE": str(private),
        "PYTHONUSERBASE": current.get("PYTHONUSERBASE", site.getuserbase()),  # would move with HOME
        "RAY_TMPDIR": str(private),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system: listen on 127.0.0.1 only
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
        "RAY_worker_maximum_startup_concurrency": "256",  # or Ray warns of its own helper processes
        "GLOO_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
        "NCCL_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
    }


def check_outlives_job(out: str) -> None:
    """A job with a working directory runs in a temporary copy of it, which Ray deletes."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    relative = "://" not in out and not Path(out).expanduser().is_absolute()
    if relative and (job.get("runtime_env") or {}).get("working_dir"):
        raise NeurJudgeError(
            f"--out {out} would be deleted with the job's working directory. Give an absolute path or a URI."
        )


_active: list[Session] = []


@contextmanager
def ray_session(address: str | None = None, metrics_port: int | None = None) -> Iterator[Session]:
    """Uses the Ray that is already running in this process, else the named cluster, else an embedded one."""
    if running := _running():
        yield running
        return
    address = _chosen(address)
    with _embedded(metrics_port) if address == "local" else _connected(address) as session:
        _active.append(session)
        try:
            yield session
        finally:
            _active.pop()


def uses_cluster(address: str | None) -> bool:
    """Whether `ray_session(address)` would give any but an embedded Ray."""
    running = _running()
    return running.private is None if running else _chosen(address) != "local"


def _running() -> Session | None:
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized():
        return None
    return _active[-1] if _active else Session()


def _chosen(address: str | None) -> str:
    return address or os.environ.get("RAY_ADDRESS") or "local"  # a Ray job has the variable set


@contextmanager
def _connected(address: str) -> Iterator[Session]:
    if address.startswith(("http://", "https://", "ray://")):
        raise NeurJudgeError(
            f"{address} is not the head's own address. On a node of the cluster give auto or HOST:6379; "
            "from elsewhere use `ray job submit`."
        )
    _check_listening(address)
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise NeurJudgeError(f"Cannot join the Ray cluster at {address}: {first_line(error)}.") from error
    try:
        _quieten()
        yield Session()
    finally:
        ray.shutdown()


@contextmanager
def _embedded(metrics_port: int | None) -> Iterator[Session]:
    base = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    short_enough = len(base) + len("/nj-12345678") <= _LONGEST_RAY_FOLDER
    private = Path(tempfile.mkdtemp(prefix="nj-", dir=base if short_enough else "/tmp"))
    guard = embedded_environment(private, os.environ)
    if metrics_port:
        guard["RAY_AUTH_SKIP_METRICS"] = "1"  # Prometheus cannot know this run's token
    homes = {name: guard.pop(name) for name in ("HOME", "USERPROFILE")}
    # Workers get the real home back: storage credentials and caches live there.
    workers = {"env_vars": {name: os.environ[name] for name in homes if name in os.environ}}
    try:
        with environment(guard):
            import ray

            if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
                raise NeurJudgeError(
                    "Ray was imported before NeurJudge could confine it to 127.0.0.1. "
                    "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 first, or call ray.init() yourself."
                )
            try:
                with environment(homes):
                    ray.init(
                        "local",
                        include_dashboard=False,
                        log_to_driver=False,
                        logging_level=logging.ERROR,
                        runtime_env=workers,
                        _metrics_export_port=metrics_port,
                    )
                _quieten()
                yield Session(private)
            finally:
                ray.shutdown()
    finally:
        shutil.rmtree(private, ignore_errors=True)


def _check_listening(address: str) -> None:
    """Ray itself retries a wrong address for many minutes."""
    host, _, port = address.rpartition(":")
    if port.isdigit():
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        except OSError as error:
            raise NeurJudgeError(
                f"No Ray cluster answers at {address}. Start its head, or unset --address and RAY_ADDRESS."
            ) from error


def _quieten() -> None:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    for name in ("ray.data", "ray.train"):
        for handler in logging.getLogger(name).handlers:
            if handler.name == "console":
                handler.setLevel(logging.CRITICAL)


@contextmanager
def environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
