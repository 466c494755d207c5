"""The labels that a model learns, each with its description."""

from collections.abc import Mapping
from difflib import get_close_matches

from neurjudge.corpus.prepared import Manifest
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.description import NO_ARTICLE, LabelSet
from neurjudge.law import catalogue
from neurjudge.law.own import OwnLaw
from neurjudge.progress import SILENT, Progress


def describe_labels(
    manifest: Manifest,
    own: OwnLaw | None = None,
    earlier: LabelSet | None = None,
    progress: Progress = SILENT,
) -> LabelSet:
    """The user's description outranks the statute's, then an earlier model's, then the catalogue's."""
    own, before = own or OwnLaw(), earlier or LabelSet({}, {}, knows_term=False)
    charges = {name: f"{name}：{charge.description}" for name, charge in catalogue.charges().items()}
    charges |= before.charges | {name: f"{name}：{text}" for name, text in own.charges.items()}
    known = catalogue.articles()
    articles = {number: f"{article.title}：{article.description}" for number, article in known.items()}
    numbers = sorted({*map(int, manifest.articles), *before.articles} - {NO_ARTICLE})
    quotes = {}
    if own.statute is not None:
        repealed = {number for number, article in known.items() if article.repealed}
        quotes = {n: own.statute.get(n, "") for n in numbers if n not in repealed and n not in own.articles}
        if missing := [number for number, text in quotes.items() if not text]:
            raise NeurJudgeError(
                f"The statute has no article {missing[0]}, which the cases cite. Give the whole law."
            )
    articles |= before.articles | quotes | own.articles

    _check_described(manifest, "charge", manifest.charges, charges)
    _check_described(manifest, "article", manifest.articles, {str(n): text for n, text in articles.items()})
    chosen = {
        name: text for name, text in charges.items() if name in manifest.charges or name in before.charges
    }
    if not chosen:
        raise NeurJudgeError("No training case has a charge. Add a column 罪名, or name it with --columns.")
    if unseen := len(before.charges.keys() - manifest.charges.keys()):
        progress.say(
            f"{unseen} of the model's {len(before.charges)} charges have no case here, and its network "
            "will unlearn them. Add some of its earlier cases to keep them."
        )
    return LabelSet(
        chosen,
        {number: articles[number] for number in numbers} or {NO_ARTICLE: "法条"},
        tuple(n for n in numbers if n not in own.articles and (n in quotes or n in before.quoted)),
        before.knows_term or manifest.lacking.get("term", 0) < manifest.count("train"),
    )


def _check_described(
    manifest: Manifest, task: str, counts: Mapping[str, int], texts: Mapping[str, str]
) -> None:
    if not (missing := [label for label in counts if label not in texts]):
        return
    label, others = missing[0], missing[1:]
    place = f", first in {manifest.uncatalogued[label]}" if label in manifest.uncatalogued else ""
    nearest = get_close_matches(label, texts, 1) if task == "charge" else []
    raise NeurJudgeError(
        f"The {task} {label:.60} has no description ({counts[label]:,} training cases{place}). "
        + (f"If it means {nearest[0]}, correct it. Otherwise write" if nearest else "Write")
        + f" `{task}s: {{{label:.60}: its definition}}` in a YAML file, and give that as --labels"
        + (", or give the law's text as --statute." if task == "article" else ".")
        + (f" {len(others):,} more need one: {', '.join(others[:20]):.400}." if others else "")
    )
