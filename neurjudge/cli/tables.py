"""Results as a person reads them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from neurjudge.cases import scored_tasks
from neurjudge.cli.terminal import printable

if TYPE_CHECKING:
    from neurjudge.tuning.ledger import Trial


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], title: str = "", words: int = 1
) -> None:
    """The first `words` columns hold words, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(name, justify="left" if place < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if title:
        console.print(Text(printable(title), style="bold"), soft_wrap=True)
    console.print(table)
    console.print()


def print_scores(summary: dict[str, Any], title: str) -> None:
    rows = [[task, *(f"{value:.2f}" for value in summary[task].values())] for task in scored_tasks(summary)]
    print_table(["%", "Accuracy", "Precision", "Recall", "F1"], rows, f"{title}: {summary['cases']:,} cases")
    if "without_duplicates" in summary:
        print_scores(summary["without_duplicates"], "Without duplicates")
    if trust := summary.get("reliability"):
        right = f", {trust['answered_accuracy']:.1f}% of them rightly" if "answered_accuracy" in trust else ""
        print(f"The model answers {trust['answered']:.1f}% of the cases{right}, and abstains on the rest.")
        if "interval_coverage" in trust:
            print(f"Its 80% intervals hold {trust['interval_coverage']:.1f}% of the terms.")
    if "contest" in summary:
        print_contest(summary["contest"])
    for task, count in summary.get("not_scored", {}).items():
        print(f"{count:,} cases do not count for the {task}: they have none, or the model learned none.")
    for task, count in summary.get("unknown_labels", {}).items():
        print(f"{count:,} cases have a gold {task} that the model lacks. They count as wrong.")


def print_contest(scores: dict[str, float]) -> None:
    print("Contest scores: " + ", ".join(f"{task} {score:.2f}" for task, score in scores.items()) + ".")


def print_trials(ranking: Sequence[Trial], winner: Trial) -> None:
    """The best ten, and the first trial, which ran the settings as given."""
    shown = [trial for place, trial in enumerate(ranking) if place < 10 or not trial.point]
    names = ("charge_tau", "article_tau", "article_lambda", "term_lambda")
    searched = list(dict.fromkeys(key for trial in shown for key in trial.point if "." in key))
    rows = [
        [
            f"{trial.number}{'' if trial.point else ' (default)'}",
            trial.status,
            "" if trial.score is None else f"{trial.score:.2f}",
            *(f"{trial.measured[name]:.3g}" for name in names),
            *(str(trial.settings[key]) for key in searched),
        ]
        for trial in shown
    ]
    steps, planned = sum(trial.steps for trial in ranking), sum(trial.total_steps for trial in ranking)
    title = f"Trial {winner.number} is best. The search took {steps:,} of {planned:,} steps."
    header = [
        "Trial",
        "Status",
        winner.settings["train.metric"],
        "Charge τ",
        "Article τ",
        "Article λ",
        "Term λ",
    ]
    print_table([*header, *searched], rows, title, words=2)


def print_audit(findings: dict[str, Any]) -> None:
    splits, unit = findings["splits"], findings["unit"]

    def shares(key: str) -> list[str]:
        return [f"{split[key]:,} ({split[key] / max(1, split['cases']):.1%})" for split in splits.values()]

    rows = [["cases", *(f"{split['cases']:,}" for split in splits.values())]]
    rows.append(["bad lines", *(f"{split['bad_lines']:,}" for split in splits.values())])
    for key, title in (("median", "median"), ("p95", "95th percentile"), ("longest", "longest")):
        rows.append([f"{unit}, {title}", *(f"{split['length'][key]:,}" for split in splits.values())])
    for key, title in (
        ("truncated", f"cut at {findings['limit']} {unit}"),
        ("several_labels", "several charges or articles"),
        ("repeats", "repeat a fact of the split"),
        ("also_in_train", "fact also in train"),
        ("also_in_valid", "fact also in valid"),
        ("contradictions", "article does not fit the charge"),
        ("name_their_charge", "fact names its charge"),
        ("recommend_a_sentence", "fact recommends a sentence"),
        ("label_not_in_train", "label absent from train"),
    ):
        rows.append([title, *shares(key)])
    print_table(["", *splits], rows, "Cases")

    for task in ("charges", "articles", "terms"):
        counts = findings[task]["counts"]
        commonest = ", ".join(f"{label} {count:,}" for label, count in list(counts.items())[:5])
        print(printable(f"{len(counts)} {task} in training. Commonest: {commonest}"))
        if thin := findings[task]["thin"]:
            names = "; ".join(f"{label} {counts[label]}" for label in thin[-12:])
            print(printable(f"  {len(thin)} have under {findings['thin_below']} cases. Thinnest: {names}"))
    print()
    if pairs := findings["contradictions"][:10]:
        rows = [
            [
                p["charge"],
                ", ".join(map(str, p["cited"])),
                ", ".join(map(str, p["lawful"])),
                p["first"],
                f"{p['cases']:,}",
            ]
            for p in pairs
        ]
        print_table(
            ["Charge", "Cited", "Lawful", "First at", "Cases"], rows, "Commonest contradictions", words=4
        )
    if bad := findings["bad_lines"][:5]:
        print_table(
            ["At", "Reason"], [[line["at"], line["reason"]] for line in bad], "First bad lines", words=2
        )
    print("--json lists every label and pair.")
