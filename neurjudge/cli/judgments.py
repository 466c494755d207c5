"""A judgment as a person reads it in a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from neurjudge.cases import Evidence, Judgment, Precedent, Sentence
from neurjudge.cli.tables import print_table
from neurjudge.cli.terminal import printable
from neurjudge.inference.writing import spell_outcome, spell_term

_COLOURS = {
    "adjudging": "black on bright_cyan",
    "statutory": "black on bright_yellow",
    "discretionary": "black on bright_green",
}
_EXCERPT = 150  # characters of a precedent


def print_judgment(judgment: Judgment) -> None:
    if judgment.error is not None:
        print(printable(f"Case {judgment.id} cannot be judged: {judgment.error}\n"))
        return
    term = judgment.term
    rows = [
        *_rows(
            "charge",
            *(
                [(g.name, g.probability) for g in guesses]
                for guesses in (judgment.charges, judgment.alternative_charges)
            ),
        ),
        *_rows(
            "article",
            *(
                [(f"第{g.number}条", g.probability) for g in guesses]
                for guesses in (judgment.articles, judgment.alternative_articles)
            ),
        ),
    ]
    if term:
        others = [(guess.label, guess.probability) for guess in judgment.alternative_terms]
        rows += _rows("term", [(term.label, term.probability)], others)
        rows.append(["", spell_term(term.months, term.life, term.death), "", _interval(term)])
    title = f"Case {judgment.id}" + (f", assuming {judgment.assumed}" if judgment.assumed else "")
    print_table(
        ["", "Guess" if judgment.abstain else "Prediction", "Probability", "Alternatives"],
        rows,
        title,
        words=4,
    )
    for note in judgment.notes:
        print(printable(f"Note: {note}\n"))
    _print_evidence(judgment.evidence)
    _print_precedents(judgment.precedents)


def _rows(task: str, chosen: list[tuple[str, float]], others: list[tuple[str, float]]) -> list[list[str]]:
    likely = ", ".join(f"{name} {chance:.0%}" for name, chance in others if chance >= 0.01)
    return [["" if n else task, name, f"{p:.0%}", "" if n else likely] for n, (name, p) in enumerate(chosen)]


def _interval(term: Sentence) -> str:
    low, high = ("life or death" if end is None else f"{end} months" for end in term.interval)
    return f"80% interval: {low}" + ("" if low == high else f" to {high}")


def _print_evidence(evidence: Sequence[Evidence]) -> None:
    console = Console()
    for clause in evidence:
        about = clause.kind if clause.effect == "charge" else f"{clause.kind}, {clause.effect}"
        marked = (printable(clause.text).replace("\n", " "), _COLOURS[clause.kind])
        console.print(
            Text.assemble(f"{about:<23}{f'{clause.start}-{clause.end}':>10}  ", marked), soft_wrap=True
        )
    if evidence:
        console.print()


def _print_precedents(precedents: Sequence[Precedent]) -> None:
    for case in precedents:
        fact = " ".join(case.fact.split())
        print(printable(f"Similar case {case.id} ({case.similarity:.2f}): {spell_outcome(case)}"))
        print(printable(f"  {fact[:_EXCERPT]}{'…' * (len(fact) > _EXCERPT)}\n"))
