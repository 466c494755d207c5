"""File formats. Each reader gives records with their places, and knows nothing of labels."""

from collections.abc import Iterator

from neurjudge.cases import Place

# A record is a mapping, a BadRecordError, or None for a blank line.
Records = Iterator[tuple[Place, object]]
