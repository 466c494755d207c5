"""`audit`: on this machine, and through Ray only where that saves time."""

import tempfile
from dataclasses import replace
from itertools import islice
from typing import Any

from neurjudge.cases import Case
from neurjudge.config.settings import Settings
from neurjudge.corpus.audit import Inspect, findings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.neutral import as_read
from neurjudge.corpus.phrase_learning import get_sample_size, learn_phrases
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.reading import plan_chunks
from neurjudge.corpus.sources import SPLITS, Source, find_source, is_download
from neurjudge.corpus.tokenizing import PieceTokenizer, WordTokenizer
from neurjudge.progress import SILENT, Progress
from neurjudge.runtime.tasks import task_runner
from neurjudge.storage import Location


def audit(data: str, settings: Settings, progress: Progress = SILENT) -> dict[str, Any]:
    if prepared := None if is_download(data) else Prepared.find(Location.parse(data)):
        source = Source(prepared.folder, {name: split for split in SPLITS for name in prepared.files(split)})
    else:
        source = find_source(data, settings.data.subset, progress)
    tokenizer = PieceTokenizer.for_encoder(settings.encoder) or WordTokenizer([], settings.data.segmenter)

    with tempfile.TemporaryDirectory() as unpacked:
        files = source.copy_to(Location.parse(unpacked), progress) if source.is_zip else source.locations()
        tasks = [
            Inspect(name, chunk, source.files[name], tokenizer)
            for name, file in files.items()
            for chunk in plan_chunks(file, columns=Columns.parse(settings.data.columns))
        ]
        if isinstance(tokenizer, PieceTokenizer) and settings.encoder.phrases:
            with_phrases = learn_phrases(_sample_facts(tasks, settings), tokenizer, settings.encoder.phrases)
            tasks = [replace(task, tokenizer=with_phrases) for task in tasks]
        with task_runner(progress) as run_tasks:
            results = run_tasks("Auditing", tasks, sum(task.chunk.size for task in tasks))
    return findings(tasks, results, settings)


def _sample_facts(tasks: list[Inspect], settings: Settings) -> list[str]:
    """Return the first facts of each training chunk, whose phrases are close to those of preparing."""
    chunks = [task.chunk for task in tasks if task.split in (None, "train")]
    count = 1 + get_sample_size(settings.encoder.phrases) // max(1, len(chunks))
    records = (record for chunk in chunks for record in islice(chunk.read(labelled=True), count))
    return [as_read(clean_fact(case.fact), settings.data.mask) for case in records if isinstance(case, Case)]
