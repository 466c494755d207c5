"""After the last step, without a GPU: the blend is fitted beside the network, and the whole is calibrated."""

from collections.abc import Sequence

from neurjudge.corpus.prepared import Prepared
from neurjudge.inference.folder import load_model
from neurjudge.inference.measures import Floats
from neurjudge.inference.model import Model
from neurjudge.inference.weighing import Scores
from neurjudge.training.blending import fit_blend
from neurjudge.training.calibrating import calibrate
from neurjudge.training.inheriting import merged
from neurjudge.training.run import Run
from neurjudge.training.sampling import training_sample, validation_sample
from neurjudge.training.task_mapping import MapTasks, map_in_process


def finalize_run(run: Run, data: Prepared, map_tasks: MapTasks = map_in_process) -> None:
    """Turn a run whose steps are done into its finished model."""
    result = run.load_training_result()
    model = load_model(run.best_at(result.best_step))
    model.provenance |= result.provenance
    complete(model, data, result.validation_scores, map_tasks)
    run.finish(model)


def complete(
    model: Model, data: Prepared, network_scores: Sequence[Floats], map_tasks: MapTasks = map_in_process
) -> None:
    """`network_scores` are from `score_validation_sample`.

    A model that continues another comes with that one's blend and calibration, and builds on them.
    """
    trained, held_out = training_sample(data, model, map_tasks=map_tasks), validation_sample(data, model)
    if model.settings.model.blend:
        fitted = fit_blend(trained, model.blend, model.feature_names, map_tasks)
        model.blend = merged(model.blend, fitted) if model.blend else fitted
    scores = Scores.from_network(model, held_out.facts, network_scores)
    model.calibration = calibrate(model, scores, held_out, trained)
