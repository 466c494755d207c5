"""The training loop on Ray Train's workers."""

import os
import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from neurjudge.corpus.prepared import Prepared
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.inference.model import Model
from neurjudge.progress import Progress
from neurjudge.runtime.finalizing import finalize_on_ray
from neurjudge.runtime.resources import MINUTES_FOR_A_NODE, Workers
from neurjudge.runtime.session import Session
from neurjudge.storage import Location
from neurjudge.timings import Timings
from neurjudge.training.events import Event
from neurjudge.training.loop import History, fit
from neurjudge.training.monitor import Monitor
from neurjudge.training.rehearsal import is_out_of_memory
from neurjudge.training.run import Run

# Large tensors get huge pages. A CPU step allocates them afresh, and would wait on a fault for every 4 kB.
WORKER_ENVIRONMENT = {"THP_MEM_ALLOC_ENABLE": os.environ.get("THP_MEM_ALLOC_ENABLE", "1")}


@dataclass(frozen=True)
class Placed:
    """The workers have started, or restarted."""

    group: Any  # Ray's placement group
    nodes: list[str]


def train_on_workers(
    model: Model,
    data: Prepared,
    run: Run,
    workers: Workers,
    session: Session,
    progress: Progress,
    timings: Timings | None = None,
) -> None:
    deque(training_events(model, data, run, workers, session, progress, timings=timings), maxlen=0)


def training_events(
    model: Model,
    data: Prepared,
    run: Run,
    workers: Workers,
    session: Session,
    progress: Progress,
    pausing: bool = False,
    timings: Timings | None = None,
) -> Generator[Event | Placed | History]:
    """Trains while it is iterated, then releases the workers and finalizes the model.

    With `pausing`, the workers send their History after each validation and wait. Asking for the next
    event lets them go on. Closing the generator ends them, and returns once their resources are free.
    """
    timings = timings or Timings()
    if not run.is_trained:
        yield from _run_workers(model, data, run, workers, session, progress, pausing, timings)
    if not run.finished:
        progress.say("Fitting the blend and the calibration to the model of the best validation.")
        with timings.measure_phase("Blend and calibration"):
            finalize_on_ray(run, data)


def _run_workers(
    model: Model,
    data: Prepared,
    run: Run,
    workers: Workers,
    session: Session,
    progress: Progress,
    pausing: bool,
    timings: Timings,
) -> Generator[Event | Placed | History]:
    import ray
    from ray.train import TrainingFailedError

    # The run's own checkpoints do the resuming, so Ray's records start afresh each time.
    records = run.folder / ".ray"
    records.delete()
    with ExitStack() as stack:
        monitor = Monitor(stack.enter_context(_local_logs(run.folder / "tensorboard")), progress, timings)
        stack.callback(monitor.close)
        events = stack.enter_context(_queue())
        verdicts = stack.enter_context(_queue()) if pausing else None
        job = ray.put((model, data, run, events, verdicts, workers.cpus))
        trainer = _trainer(job, model.settings.train.restarts, workers, session, records)
        # Off the main thread, where Ray would take over Ctrl-C and exit with status 0.
        fitting = in_background(_fit_then_tell, trainer, events)
        try:
            while (event := events.get()) is not None:
                if isinstance(event, NeurJudgeError):
                    raise event  # not after `fitting`, because other ranks may wait on the failed one
                if isinstance(event, Event):
                    monitor(event)
                elif isinstance(event, Placed):
                    monitor.node_count = len(event.nodes)
                yield event
                if verdicts is not None and isinstance(event, History):
                    verdicts.put(len(event.validations))
        finally:
            if pausing:
                stack.close()  # workers take a vanished queue as the order to end
                wait([fitting], timeout=120)
                records.delete()
    try:
        fitting.result()
    except TrainingFailedError as error:
        (run.folder / "error.txt").write_text(str(error))
        raise NeurJudgeError(
            f"Training failed: {str(error).strip().splitlines()[-1]} "
            f"(all of it is in {run.folder / 'error.txt'}). Run again to resume."
        ) from error
    if not run.is_trained:
        raise NeurJudgeError(
            f"No trained network is in {run.checkpoints}. On several nodes, --out must be shared storage."
        )
    records.delete()


def _trainer(job: Any, restarts: int, workers: Workers, session: Session, records: Location) -> Any:
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    return TorchTrainer(
        _work,
        train_loop_config={"job": [job]},
        scaling_config=ScalingConfig(
            num_workers=workers.count,
            use_gpu=bool(workers.gpu),
            resources_per_worker={"CPU": 0, **workers.resources},
        ),
        torch_config=_private_rendezvous(session.private) if session.private else TorchConfig(),
        run_config=RunConfig(
            name=f"neurjudge-{uuid.uuid4().hex[:8]}",
            storage_path=records.path,
            storage_filesystem=records.fs,
            worker_runtime_env={"env_vars": WORKER_ENVIRONMENT},
            # Ray gives each attempt to place the workers a minute, and by default never gives up.
            failure_config=FailureConfig(max_failures=restarts, controller_failure_limit=MINUTES_FOR_A_NODE),
        ),
    )


def _fit_then_tell(trainer: Any, events: Any) -> None:
    try:
        trainer.fit()
    finally:
        with suppress(Exception):  # nobody may be listening any more
            events.put(None)


def in_background(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """On a thread that, unlike an executor's, does not keep the process alive after Ctrl-C."""
    future: Future[Any] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def _work(config: dict[str, Any]) -> None:
    import ray
    import ray.train.torch

    model, data, run, events, verdicts, threads = ray.get(config["job"][0])
    torch.set_flush_denormal(True)  # sharp attention makes subnormal floats, which a CPU is slow with
    torch.set_num_threads(max(1, threads))
    model.network.to(ray.train.torch.get_device())

    def notify(event: Event | Placed | History) -> None:
        if dist.get_rank() == 0:
            events.put(event)

    def proceed(history: History) -> bool:
        answer = [False]
        with suppress(ray.exceptions.RayActorError):
            notify(history)
            while dist.get_rank() == 0 and not answer[0]:
                answer[0] = verdicts.get() == len(history.validations)  # a restart may leave an old one
        dist.broadcast_object_list(answer)
        return answer[0]

    try:
        events.size()
    except ray.exceptions.RayActorError:
        return  # the driver has given up, so this restart only frees the workers
    nodes = [""] * dist.get_world_size()
    if model.network.device.type == "cuda":
        torch.cuda.set_device(model.network.device)  # where NCCL puts the objects that it exchanges
    dist.all_gather_object(nodes, ray.get_runtime_context().get_node_id()[:8])
    notify(Placed(ray.util.get_current_placement_group(), sorted(set(nodes))))
    try:
        if not run.is_trained:  # a restart can come after the last step
            fit(model, data, run, notify, None if verdicts is None else proceed)
    except Exception as error:
        if reason := _incurable(error, run):
            events.put(NeurJudgeError(reason))
        if not reason or dist.get_world_size() > 1:  # only a failure makes Ray end the other ranks
            raise


def _incurable(error: Exception, run: Run) -> str | None:
    """What to tell the user about an error that restarting the workers cannot cure."""
    if isinstance(error, NeurJudgeError):
        return str(error)
    if is_out_of_memory(error):
        return "A worker ran out of memory. Lower train.batch_tokens and run again to resume."
    if isinstance(error, FileNotFoundError):
        return f"A worker cannot see a file: {first_line(error)}. Put --data and --out where all nodes can."
    if isinstance(error, OSError) and run.folder.is_local:  # remote storage may come back
        return f"Training stopped: {first_line(error)}. Run again to resume."
    return None


@contextmanager
def _queue() -> Iterator[Any]:
    import ray
    from ray.util.queue import Queue

    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    queue = Queue(actor_options={"num_cpus": 0, "label_selector": here})
    try:
        yield queue
    finally:
        queue.shutdown(force=True)


@contextmanager
def _local_logs(folder: Location) -> Iterator[Path]:
    if folder.is_local:
        yield Path(folder.path)
        return
    with tempfile.TemporaryDirectory() as temporary:
        try:
            yield Path(temporary)
        finally:
            for file in Path(temporary).iterdir():
                (folder / file.name).receive_file(Location.parse(file))


def _private_rendezvous(folder: Path) -> Any:
    """Workers meet through a file, because torch's TCP store listens on every interface."""
    import ray
    from ray.train.torch import TorchConfig

    class FileBackend(TorchConfig().backend_cls):  # type: ignore[misc]
        def on_start(self, group: Any, config: Any) -> None:
            backend = "nccl" if group.get_resources_per_worker().get("GPU") else "gloo"
            meeting = (folder / f"rendezvous-{uuid.uuid4().hex}").as_uri()
            timeout = timedelta(seconds=config.timeout_s)
            ray.get(
                [
                    group.execute_single_async(
                        rank, dist.init_process_group, backend, meeting, timeout, len(group), rank
                    )
                    for rank in range(len(group))
                ]
            )

    class FileConfig(TorchConfig):
        @property
        def backend_cls(self) -> type:
            return FileBackend

    return FileConfig()
