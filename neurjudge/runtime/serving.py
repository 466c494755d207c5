"""`serve`: run the application until interrupted."""

import logging
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial

from pydantic import ValidationError

from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.inference.description import Description
from neurjudge.progress import Progress
from neurjudge.runtime.application import Judges, Options, build_for
from neurjudge.runtime.growing import cluster_for
from neurjudge.runtime.resources import Cluster
from neurjudge.runtime.rolling import follow
from neurjudge.runtime.session import ray_session
from neurjudge.web.access import Access

NAME = "neurjudge"
_LOGGING = {"enable_access_log": False}


def read_options(
    model: str, statute: str | None, overrides: Sequence[str], index: str | None = None
) -> Options:
    values = {key.strip(): value for key, _, value in (override.partition("=") for override in overrides)}
    if unknown := sorted(values.keys() - Options.model_fields.keys()):
        (nearest,) = get_close_matches(unknown[0], Options.model_fields, 1, 0)
        raise NeurJudgeError(f"Serving has no setting {unknown[0]}. The nearest is {nearest}.")
    try:
        return Options.model_validate({"statute": statute, "index": index, **values, "model": model})
    except ValidationError as error:
        problem = error.errors()[0]
        raise NeurJudgeError(
            f"{problem['loc'][0]} cannot be {problem['input']!r}. {problem['msg']}."
        ) from error


def serve_model(
    options: Options, host: str, port: int, metrics_port: int | None, address: str | None, progress: Progress
) -> None:
    Access.from_environment().check_host(host)
    model = Description.read(options.model)
    if metrics_port:
        _check_port("127.0.0.1", metrics_port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ray_session(address, metrics_port) as session:
        from ray import serve

        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray has just put in its own
        logging.getLogger("ray.serve").disabled = True
        if metrics_port and not session.private:
            raise NeurJudgeError("A cluster has its own metrics port. Leave out --metrics-port.")
        if NAME in serve.status().applications:
            raise NeurJudgeError(f"This cluster already serves `{NAME}`. Change it with `serve deploy`.")
        _check_room(options, model, cluster_for(options.device, 1, progress))
        if not serve.status().proxies:
            _check_port(host, port)
        try:
            serve.start("HeadOnly", {"host": host, "port": port}, logging_config=_LOGGING)
        except Exception as error:
            raise NeurJudgeError(f"Cannot start Serve on {host}:{port}: {first_line(error)}.") from error
        _check_address(host, port)
        try:
            _deploy(options, model)
            shown = f"[{host}]" if ":" in host else host
            progress.say(f"Serving model {model.id} at http://{shown}:{port}/ (the API's docs are at /docs).")
            if metrics_port:
                progress.say(f"Metrics are at http://127.0.0.1:{metrics_port}/metrics")
            follow(options.model, model, partial(_deploy, options), _is_failed, progress)
        finally:
            with suppress(Exception):  # Ctrl-C may have reached an embedded Ray first
                serve.delete(NAME)


def _is_failed() -> bool:
    from ray import serve

    return serve.status().applications[NAME].status == "DEPLOY_FAILED"


def _deploy(options: Options, model: Description) -> None:
    from ray import serve

    application = build_for(model, options)
    try:
        serve.run(application, name=NAME, route_prefix="/")
    except RuntimeError as error:
        status = serve.status().applications.get(NAME)
        messages = [part.message for part in status.deployments.values() if part.message] if status else []
        cause = (messages or [str(error)])[0].strip().splitlines()[-1].rpartition("NeurJudgeError: ")[2]
        raise NeurJudgeError(f"Cannot serve {options.model}: {cause}") from error


def _check_room(options: Options, model: Description, cluster: Cluster) -> None:
    """Serve would wait for ever."""
    import ray

    judges = Judges.plan(options, model, cluster)
    for option, each in judges.reserved.items():
        kind = "GPU" if option == "num_gpus" else "CPU"
        if each * options.min_replicas > (free := ray.available_resources().get(kind, 0)):
            raise NeurJudgeError(
                f"{options.min_replicas} replicas reserve {each * options.min_replicas:g} {kind}s, and "
                f"{free:g} are free. Lower min_replicas or threads, or change device."
            )


def _check_address(host: str, port: int) -> None:
    """Serve ignores the address that it is given when it is already running."""
    from ray.serve.context import _get_global_client

    actual = _get_global_client().http_config
    if (actual.host, actual.port) != (host, port):
        raise NeurJudgeError(
            f"Serve already listens on {actual.host}:{actual.port} on this cluster. "
            "Give that --host and --port, or run `serve shutdown` first."
        )


def _check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise NeurJudgeError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another.") from error
