"""What a search leaves: the best model and settings, a table of trials, and a page."""

from typing import Any

from neurjudge.cases import TASKS
from neurjudge.config.loading import preset_text, settings_from
from neurjudge.errors import NeurJudgeError
from neurjudge.evaluation.pages import render_page
from neurjudge.inference.description import DESCRIPTION
from neurjudge.spreadsheets import write_csv
from neurjudge.tuning import charts
from neurjudge.tuning.ledger import DEFAULT, Ledger, Trial


def write_results(ledger: Ledger, share: float) -> Trial:
    """Returns the winner."""
    ranking = ledger.ranking()
    searched = list(dict.fromkeys(key for trial in ranking for key in trial.point if "." in key))
    rows = [_row(trial, searched) for trial in ranking]
    if rows:
        with (ledger.folder / "trials.csv").create() as file:
            write_csv(file, list(rows[0]), (list(row.values()) for row in rows))
    winner, model = next(((t, model) for t in ranking if (model := ledger.model_of(t))), (None, None))
    if winner is None or model is None:
        failure = next((f"Trial {t.number}: {t.error}" for t in ranking if t.error), "Allow more --minutes.")
        raise NeurJudgeError(f"No trial gave a score. {failure}")

    kept = ledger.model / DESCRIPTION
    if not kept.exists() or kept.read_json() != (model / DESCRIPTION).read_json():
        (ledger.folder / "test.json").delete()
        ledger.model.receive_folder(model, last=DESCRIPTION)
    preset = preset_text(settings_from(winner.settings))
    (ledger.folder / "best.yaml").write_text(preset)
    scored = [trial for trial in ranking if trial.score is not None]
    page = render_page(
        "tuning/search.html",
        winner=winner,
        default=ledger.trials[DEFAULT],
        trials=ranking,
        rows=rows,
        share=share,
        steps=steps_used(ranking),
        preset=preset,
        taus=charts.score_against_tau(scored, winner),
        lambdas=charts.score_against(scored, winner, ["article_lambda", "term_lambda"]),
        others=[
            charts.score_against(scored, winner, searched[n : n + 2]) for n in range(0, len(searched), 2)
        ],
        curves=charts.learning_curves(scored, winner),
    )
    (ledger.folder / "search.html").write_text(page)
    return winner


def steps_used(trials: list[Trial]) -> tuple[int, int]:
    """And the steps of running every trial out."""
    return sum(trial.steps for trial in trials), sum(trial.total_steps for trial in trials)


def _row(trial: Trial, searched: list[str]) -> dict[str, Any]:
    best = dict(trial.validations)[trial.best_step] if trial.score is not None else None
    return {
        "trial": trial.number,
        "status": trial.status,
        "score": trial.score and round(trial.score, 2),
        "steps": trial.steps,
        "of_steps": trial.total_steps,
        **trial.measured,
        **{key: trial.settings[key] for key in searched},
        **{
            f"{task}_{name}": (best or {}).get(task, {}).get(name)
            for task in TASKS
            for name in ("accuracy", "f1")
        },
        "seconds": round(trial.seconds),
        "nodes": " ".join(trial.nodes),
        "error": trial.error,
    }
