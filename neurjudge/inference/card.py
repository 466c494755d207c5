"""The README inside a model folder."""

from neurjudge.cases import scored_tasks
from neurjudge.corpus.phrases import PhraseTokenizer
from neurjudge.inference.model import Model


def model_card(model: Model) -> str:
    settings, provenance = model.settings, model.provenance
    layers = f" (first {settings.encoder.layers} layers)" if settings.encoder.layers else ""
    articles = len(model.labels.articles) if model.labels.knows_article else 0
    lines = [
        f"# NeurJudge model {model.id}",
        "",
        "Predicts the charge, law article and term of a Chinese criminal case from its facts.",
        "",
        f"- Variant: {settings.model.variant}, over the encoder {settings.encoder.name}{layers}.",
        f"- The network reads the first {settings.encoder.max_tokens} {model.tokenizer.unit} of a fact.",
        f"- Knows {len(model.labels.charges)} charges and {articles} articles.",
        f"- Segmenter: {settings.data.segmenter}.",
        f"- Charge names, names, places and dates are {'masked' if settings.data.mask else 'not masked'}.",
    ]
    if isinstance(model.tokenizer, PhraseTokenizer):
        lines.append(f"- Each amount, and each of {len(model.tokenizer.phrases):,} phrases, is one token.")
    if model.blend:
        lines.append("- Linear models of n-grams, amounts and circumstances are blended with the network.")
    if model.calibration:
        lines.append(
            f"- Calibrated on {model.calibration.cases:,} validation cases. It abstains when the charge's "
            f"probability is under {model.calibration.least_confidence:.2f}."
        )
    if data := provenance.get("data"):
        lines.append(
            f"- Trained on {data['cases']:,} cases "
            f"(protocol {data['protocol']}, fingerprint {data['fingerprint']})."
        )
    if start := provenance.get("init"):
        lines.append(f"- Fine-tuned from model {start}.")
    if export := provenance.get("export"):
        changes = ", ".join(
            f"{task} {export[task]['original']} to {export[task]['int8']}" for task in scored_tasks(export)
        )
        lines.append(
            f"- An int8 export of model {export['original']}, for CPUs. On {export['cases']:,} cases, "
            f"accuracy went from: {changes}. The scores below are the original's."
        )
    if scores := provenance.get("validation"):
        lines += [
            "",
            "The network's own scores on the validation cases that chose it:",
            "",
            "| | Accuracy | Macro-F1 |",
            "|-|-|-|",
        ]
        lines += [
            f"| {task} | {scores[task]['accuracy']} | {scores[task]['f1']} |" for task in scored_tasks(scores)
        ]
    lines += [
        "",
        "## Limits",
        "",
        "- Its answers are advice for a professional to check, and never a decision.",
        "- It learned from convictions only. There are no acquittals in its data, so it cannot tell whether",
        "  there was a crime, and it can name only the charges above.",
        "- CAIL's cases and the built-in sentencing ranges follow the law as of 2018. Later amendments and",
        "  sentencing guidelines are not in them.",
        "- Its probabilities and intervals hold for cases like its validation cases.",
        "",
        "```python",
        "from neurjudge import Judge",
        'Judge.load("this folder").predict(["..."])',
        "```",
    ]
    return "\n".join(lines) + "\n"
