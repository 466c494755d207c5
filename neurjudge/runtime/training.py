"""`train`: from any data to a model folder."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from neurjudge.config.loading import load_settings
from neurjudge.config.settings import Settings
from neurjudge.corpus.counts import describe_counts
from neurjudge.corpus.phrases import SubwordTokenizer
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.sources import check_exists
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.corpus.vectors import word_vectors
from neurjudge.evaluation.evaluate import Evaluation
from neurjudge.inference.description import Description
from neurjudge.inference.folder import load_model
from neurjudge.law.own import OwnLaw
from neurjudge.progress import SILENT, Progress
from neurjudge.runtime.evaluating import evaluate_on_workers
from neurjudge.runtime.gpu_check import check_gpus
from neurjudge.runtime.growing import cluster_for
from neurjudge.runtime.preparing import prepare_into
from neurjudge.runtime.resources import Cluster
from neurjudge.runtime.session import check_outlives_job, ray_session
from neurjudge.runtime.sharing import check_shared
from neurjudge.runtime.workers import train_on_workers
from neurjudge.storage import Location
from neurjudge.timings import Timings, format_timings
from neurjudge.training.building import build_model
from neurjudge.training.continuing import continued_settings
from neurjudge.training.labelling import describe_labels
from neurjudge.training.run import Run


@dataclass(frozen=True)
class Trained:
    model: Location
    data: Prepared
    test: Evaluation | None


def train(
    data: str,
    out: str,
    preset: str | None = None,
    overrides: Sequence[str] = (),
    *,
    workers: int | None = None,
    statute: str | None = None,
    labels_file: str | None = None,
    init: str | None = None,
    address: str | None = None,
    test: bool = False,
    progress: Progress = SILENT,
) -> Trained:
    """Prepares what is not yet prepared, and trains or resumes. The quickest checks come first."""
    timings = Timings()
    start = Description.read(init) if init else None
    check_outlives_job(out)
    run = Run(Location.parse(out))
    is_format_1 = run.is_format_1
    if start:
        given = continued_settings(start, preset, overrides, is_format_1)
    else:
        given = load_settings(preset, overrides, resumes_format_1=is_format_1)
    check_exists(data)
    law = OwnLaw.read(labels_file, statute)

    with ExitStack() as stack:
        with timings.measure_phase("Starting Ray and checking GPUs"):
            session = stack.enter_context(ray_session(address))
            cluster = cluster_for(given.train.device, workers, progress)
            settings = given
            if not start:
                settings = settings_for_cluster(preset, overrides, cluster, progress, is_format_1)
            run.check_settings(settings)
            plan = cluster.plan(settings.train.device, workers)
            cluster.check_free(plan)
            check_gpus(plan)
            check_shared(data, run.folder)

        with timings.measure_phase("Downloading and preparing"):
            kept = start.load_tokenizer() if start else PieceTokenizer.for_encoder(settings.encoder)
            tokenizer = kept if isinstance(kept, SubwordTokenizer) else None
            unspent = run.claimed and not run.has_results  # its data is ours, and nothing depends on it yet
            prepared = prepare_into(data, run.data, settings, tokenizer, progress, unspent)
        progress.say(describe_counts(prepared.manifest))
        labels = describe_labels(prepared.manifest, law, start.labels if start else None, progress)
        run.claim(settings, prepared.manifest, labels, start.id if start else "")

        if was_finished := run.finished:
            progress.say(f"{run.folder} has already finished training.")
        else:
            with timings.measure_phase("Building the model"):
                origin = load_model(start.folder) if start else prepared.load_tokenizer(tokenizer)
                vectors = partial(word_vectors, prepared, settings.encoder, run.folder, progress)
                model = build_model(prepared, labels, settings, origin or vectors())
            if not run.is_trained:
                progress.say(f"Starting {plan}.")
            train_on_workers(model, prepared, run, plan, session, progress, timings)

        evaluation = None
        if test and prepared.files("test"):
            with timings.measure_phase("Test"):
                evaluation = evaluate_on_workers(run.model, prepared, plan, progress)
                run.test_scores.write_json(evaluation.summary())
        elif test:
            progress.say("The data has no test split to score.")
        if not was_finished:
            progress.say(format_timings(timings.get_seconds()))
        return Trained(run.model, prepared, evaluation)


def settings_for_cluster(
    preset: str | None, overrides: Sequence[str], cluster: Cluster, progress: Progress, resumes_format_1: bool
) -> Settings:
    if preset is None:
        on_gpu = cluster.gpus and load_settings(None, overrides).train.device != "cpu"
        preset = "small" if on_gpu else "cpu"
        progress.say(f"Using the preset {preset}.")
    return load_settings(preset, overrides, resumes_format_1=resumes_format_1)
