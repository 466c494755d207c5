"""The Serve application. `neurjudge serve`, `serve run` and `serve deploy` all call `build`."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt

from neurjudge.errors import NeurJudgeError
from neurjudge.inference.description import Description
from neurjudge.inference.precedents import IndexFolder
from neurjudge.law.statute import read_statute
from neurjudge.runtime.resources import Cluster
from neurjudge.web.access import Access
from neurjudge.web.app import RETRY_SECONDS
from neurjudge.web.intake import Limits

_BERT_THREADS = 4
_REQUESTS_FOR_A_GATEWAY = 256


class Options(BaseModel):
    """A config file's `args`, and what `neurjudge serve --set` takes."""

    model_config = ConfigDict(extra="forbid")

    model: str
    statute: str | None = None
    index: str | None = None
    device: Literal["auto", "cpu", "gpu"] = "auto"
    threads: PositiveInt | None = None
    min_replicas: PositiveInt = 1
    max_replicas: PositiveInt | None = None
    idle_seconds: PositiveInt = 300
    max_waiting: PositiveInt | None = None
    timeout_seconds: PositiveInt = 300
    max_body_bytes: PositiveInt = Limits.max_body_bytes
    max_cases: PositiveInt = Limits.max_cases
    max_characters: PositiveInt = Limits.max_characters
    max_explained: PositiveInt = Limits.max_explained
    max_precedents: PositiveInt = Limits.max_precedents


@dataclass(frozen=True)
class Judges:
    """The judge's replicas. Each reserves half a GPU, or half its threads, so that its successor fits."""

    on_gpu: bool
    threads: int
    max_replicas: int
    budget: int  # tokens in a batch

    @classmethod
    def plan(cls, options: Options, model: Description, cluster: Cluster) -> Self:
        if options.device == "gpu" and model.exported:
            raise NeurJudgeError("An int8 export runs on CPUs only. Serve its original on a GPU.")
        if options.device == "gpu" or (options.device == "auto" and cluster.gpus and not model.exported):
            most = options.max_replicas or 2 * cluster.gpus - 1
            return cls(True, options.threads or 1, max(options.min_replicas, most), 32768)
        # Threads shorten BERT's answer, and batches do not speed it up. The GRU is the opposite.
        gru, cores = model.settings.encoder.reads_words, [node.cpus for node in cluster.nodes]
        threads = options.threads or (1 if gru else max(1, min(_BERT_THREADS, max(cores))))
        most = options.max_replicas or sum(count // threads for count in cores)
        return cls(False, threads, max(options.min_replicas, most), 4096 if gru else 1024)

    @property
    def reserved(self) -> dict[str, float]:
        return {"num_cpus": 0, "num_gpus": 0.5} if self.on_gpu else {"num_cpus": self.threads / 2}


def build(options: Options) -> Any:
    return build_for(Description.read(options.model), options)


def build_for(model: Description, options: Options) -> Any:
    import ray
    from ray import serve
    from ray.serve.config import BackpressureConfig

    from neurjudge.inference.folder import load_model
    from neurjudge.runtime.replicas import GatewayReplica, JudgeReplica, PrecedentsReplica

    access = Access.from_environment()
    load_model(model.folder)  # a model that cannot load must fail here, before it disturbs the one serving
    index = IndexFolder.read(options.index, model) if options.index else None
    statute = read_statute(options.statute) if options.statute else {}
    cluster = Cluster.current() if ray.is_initialized() else Cluster.local()  # `serve run` connects later
    judges = Judges.plan(options, model, cluster)

    def deployment(replica: type, name: str, fewest: int, most: int, target: int, **more: Any) -> Any:
        scaling = {
            "min_replicas": fewest,
            "max_replicas": most,
            "target_ongoing_requests": target,
            "look_back_period_s": 15,
            "upscale_delay_s": 5,
            "downscale_delay_s": options.idle_seconds,
        }
        return serve.deployment(
            name=name,
            autoscaling_config=scaling,
            max_surge_percent=1,  # rounds up: one new replica at a time, ready before an old one goes
            graceful_shutdown_timeout_s=600,
            graceful_shutdown_wait_loop_s=0.5,
            logging_config={"enable_access_log": False},
            **more,
        )(replica)

    judge = deployment(
        JudgeReplica,
        "Judge",
        options.min_replicas,
        judges.max_replicas,
        target=16 if judges.on_gpu else 3,
        max_ongoing_requests=128 if judges.on_gpu else 32 if model.settings.encoder.reads_words else 8,
        ray_actor_options=judges.reserved,
    )
    gateway = deployment(
        serve.ingress()(GatewayReplica),
        "Gateway",
        min(2, options.min_replicas),
        max(2, sum(node.cpus for node in cluster.nodes) // 8),
        target=_REQUESTS_FOR_A_GATEWAY // 4,
        max_ongoing_requests=_REQUESTS_FOR_A_GATEWAY,
        max_queued_requests=_REQUESTS_FOR_A_GATEWAY,
        backpressure_config=BackpressureConfig(retry_after_s=RETRY_SECONDS),
        ray_actor_options={"num_cpus": 0},
    )
    precedents = deployment(
        PrecedentsReplica,
        "Precedents",
        min(2, options.min_replicas),
        max(2, sum(node.cpus for node in cluster.nodes) // 8),
        target=16,
        max_ongoing_requests=64,
        ray_actor_options={"num_cpus": 0},
    )
    return gateway.bind(
        judge.bind(model.folder, "cuda" if judges.on_gpu else "cpu", judges.threads, judges.budget, statute),
        precedents.bind(index) if index else None,
        index.cases if index else 0,
        model.folder,
        judges.budget,
        access,
        Limits(**options.model_dump(include=set(asdict(Limits())))),
        options.max_waiting or (8192 if judges.on_gpu else 512),
        options.timeout_seconds,
    )
