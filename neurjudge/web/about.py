"""What `GET /v1/model` says of a model. It leaves out paths and the training history."""

from collections.abc import Mapping
from typing import Any

from neurjudge.inference.description import Description
from neurjudge.law import catalogue
from neurjudge.law.terms import TERM_LABELS


def describe_model(model: Description, statute: Mapping[int, str]) -> dict[str, Any]:
    settings, known = model.settings, catalogue.articles()
    return {
        "id": model.id,
        "variant": settings.model.variant,
        "encoder": "gru" if settings.encoder.reads_words else "bert",
        "int8": model.exported,
        "max_tokens": settings.encoder.max_tokens,
        "charges": list(model.labels.charges),
        "articles": [
            {
                "number": number,
                "title": known[number].title if number in known else "",
                **({"text": statute[number]} if statute.get(number) else model.labels.wording(number)),
            }
            for number in model.labels.articles
            if model.labels.knows_article
        ],
        "terms": list(TERM_LABELS),
    }
