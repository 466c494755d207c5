"""What preparing read, dropped and kept, as a small table."""

from neurjudge.corpus.gather import DUPLICATE, HELD_OUT
from neurjudge.corpus.prepared import Manifest
from neurjudge.corpus.protocols import PUBLISHED, RARE_LABEL, SECOND_INSTANCE, SEVERAL_LABELS, TOO_SHORT
from neurjudge.corpus.scatter import BAD_LINE
from neurjudge.corpus.sources import SPLITS

_STEPS = (BAD_LINE, SECOND_INSTANCE, SEVERAL_LABELS, RARE_LABEL, TOO_SHORT, DUPLICATE, HELD_OUT)


def describe_counts(manifest: Manifest) -> str:
    rows = {"read": manifest.read}
    rows |= {f"- {step}": manifest.dropped[step] for step in _STEPS if step in manifest.dropped}
    if not manifest.read.get("valid"):
        rows["- moved to valid"] = {"train": manifest.count("valid")}
    labels = {"charges": len(manifest.charges), "articles": len(manifest.articles)}
    rows["kept"] = {split: manifest.count(split) for split in SPLITS} | labels
    if manifest.duplicates_kept:
        rows["  duplicates among them"] = manifest.duplicates_kept
    rows |= {f"  with no {task}": {"train": count} for task, count in manifest.lacking.items()}
    if published := PUBLISHED.get((manifest.protocol, manifest.official or "")):
        rows[f"published for CAIL-{manifest.official}"] = published

    columns = [*SPLITS, *labels]
    lines = [f"{'Protocol ' + manifest.protocol:<30}" + "".join(f"{column:>10}" for column in columns)]
    for title, counts in rows.items():
        cells = (f"{counts[column]:>10,}" if column in counts else " " * 10 for column in columns)
        lines.append(f"{title:<30}{''.join(cells)}".rstrip())
    return "\n".join(lines)
