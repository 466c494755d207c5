"""Carrying a blend into a fine-tuned model, whose new cases may be few."""

from dataclasses import replace

import numpy as np

from neurjudge.inference.blend import Blend
from neurjudge.inference.measures import Floats
from neurjudge.law.terms import TERM_LABELS

_TERM_COLUMNS = len(TERM_LABELS) + 1


def relabelled(blend: Blend, charges: list[int], articles: list[int]) -> Blend:
    """For labels at these places among the blend's own. A place past the end is a new label."""
    count, width = len(blend.by_measures), len(blend.biases)
    columns = np.array(
        [
            *(place if place < count else width for place in charges),
            *(count + place if count + place < width - _TERM_COLUMNS else width for place in articles),
            *range(width - _TERM_COLUMNS, width),
        ]
    )

    def by_charge(table: Floats) -> Floats:
        return np.concatenate([table, table.mean(0, keepdims=True)])[charges]

    return replace(
        blend,
        margins=np.pad(blend.margins, ((0, 0), (0, 1)))[:, columns],
        biases=np.pad(blend.biases, (0, 1), constant_values=-1)[columns],
        by_measures=by_charge(blend.by_measures),
        by_severity=np.concatenate([blend.by_severity[:-count], by_charge(blend.by_severity[-count:])]),
        cases=np.pad(blend.cases, (0, 1))[columns],
    )


def merged(earlier: Blend, new: Blend) -> Blend:
    """Each linear model is the mean of the two, by the cases behind them. `new` has all of the n-grams."""
    cases = earlier.cases + new.cases
    kept = earlier.cases / cases.clip(1)
    margins = new.margins * (1 - kept)
    margins[np.searchsorted(new.ngrams, earlier.ngrams)] += earlier.margins * kept
    return replace(
        new,
        margins=margins.astype(np.float16),
        biases=kept * earlier.biases + (1 - kept) * new.biases,
        by_measures=kept[-1] * earlier.by_measures + (1 - kept[-1]) * new.by_measures,
        by_severity=kept[-1] * earlier.by_severity + (1 - kept[-1]) * new.by_severity,
        cases=cases,
    )
