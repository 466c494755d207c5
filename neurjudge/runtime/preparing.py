"""`prepare`, on a cluster or on this machine."""

from contextlib import ExitStack

from neurjudge.config.settings import Settings
from neurjudge.corpus.phrases import SubwordTokenizer
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.preparing import Preparer
from neurjudge.corpus.sources import check_exists
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.progress import SILENT, Progress
from neurjudge.runtime.growing import cluster_for
from neurjudge.runtime.resources import Cluster
from neurjudge.runtime.session import check_outlives_job, ray_session, uses_cluster
from neurjudge.runtime.sharing import check_shared
from neurjudge.runtime.tasks import task_runner
from neurjudge.storage import Location


def prepare(
    data: str, out: str, settings: Settings, address: str | None = None, progress: Progress = SILENT
) -> Prepared:
    check_exists(data)
    check_outlives_job(out)
    tokenizer = PieceTokenizer.for_encoder(settings.encoder)
    with ExitStack() as stack:
        if uses_cluster(address):
            stack.enter_context(ray_session(address))
            cluster_for("cpu", 1, progress)
            check_shared(data, Location.parse(out))
        return prepare_into(data, Location.parse(out), settings, tokenizer, progress)


def prepare_into(
    data: str,
    out: Location,
    settings: Settings,
    tokenizer: SubwordTokenizer | None,
    progress: Progress,
    replace_other: bool = False,
) -> Prepared:
    """On the cluster that this process has joined, if any."""
    cluster = Cluster.current() if uses_cluster("local") else None
    if cluster:
        cluster.plan("cpu")  # fails at once where no task could ever run
    one_machine = not cluster or len(cluster.nodes) == 1
    with task_runner(progress, on_cluster=bool(cluster)) as run_tasks:
        preparer = Preparer(
            settings.data, tokenizer, run_tasks, progress, one_machine, phrase_count=settings.encoder.phrases
        )
        return preparer.prepare(data, out, replace_other)
