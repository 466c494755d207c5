"""An index of decided cases, on FAISS. It holds their text, so it is a folder apart from the model's."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from neurjudge.cases import Case, Judgment, Precedent
from neurjudge.errors import NeurJudgeError, check_format, first_line
from neurjudge.inference.description import Description, original_id
from neurjudge.inference.notes import OTHER_INDEX, Language
from neurjudge.storage import Location

FORMAT = 1
DEFAULT_COUNT = 3
_ABOUT, _VECTORS, _CASES = "precedents.json", "vectors.faiss", "cases.arrow"
_BATCH = 1024
_EXACT_UP_TO = 20_000  # cases. Beyond that, vectors are shortened and only the nearest cells are searched
_SHORT_SIZE, _CELLS_SEARCHED, _CASES_FOR_A_CELL = 256, 48, 40
CASE_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "fact": pa.string(),
        "charges": pa.list_(pa.string()),
        "articles": pa.list_(pa.int32()),
        "months": pa.int32(),
        "life": pa.bool_(),
        "death": pa.bool_(),
    }
)


@dataclass(frozen=True)
class IndexFolder:
    folder: Location
    model: str  # whose vectors it holds
    cases: int

    @classmethod
    def read(cls, name: str | Path | Location, model: Description) -> Self:
        folder = Location.parse(name)
        if not folder.is_folder() or not (folder / _ABOUT).exists():
            raise NeurJudgeError(f"There is no index of cases in {folder}. Make one with `neurjudge index`.")
        about = (folder / _ABOUT).read_json()
        check_format(about["format"], FORMAT, f"The index in {folder}")
        if about["model"] != (original := original_id(model.id, model.provenance)):
            raise NeurJudgeError(
                f"The index in {folder} was made with model {about['model']}, not {original}. "
                "Make it again with `neurjudge index`."
            )
        return cls(folder, about["model"], about["cases"])


class Precedents:
    def __init__(self, index: IndexFolder) -> None:
        import faiss

        self._model = index.model
        try:
            with index.folder.local_path() as path:  # a mapped file outlives a temporary copy's name
                self._vectors = faiss.read_index(str(path / _VECTORS))
                self._cases = pa.ipc.open_file(pa.memory_map(str(path / _CASES)))
        except (RuntimeError, OSError, pa.ArrowInvalid) as error:
            raise NeurJudgeError(
                f"The index in {index.folder} is damaged ({first_line(error):.120}). Make it again."
            ) from error

    def attach(self, judgments: Sequence[Judgment], count: int, language: Language = "en") -> list[Judgment]:
        """During a rollout, a judgment may come from another model than the index did."""
        attached = list(judgments)
        fitting = {n: j.key[1] for n, j in enumerate(judgments) if j.key and j.key[0] == self._model}
        found = dict(zip(fitting, self.search(list(fitting.values()), count), strict=True))
        for place, judgment in enumerate(judgments):
            if place in found:
                attached[place] = replace(judgment, precedents=found[place], key=None)
            elif judgment.key:
                attached[place] = replace(
                    judgment, notes=(*judgment.notes, OTHER_INDEX.say(language)), key=None
                )
        return attached

    def search(self, vectors: Sequence[Any], count: int) -> list[tuple[Precedent, ...]]:
        if not len(vectors):
            return []
        distances, rows = self._vectors.search(np.stack(vectors), count)
        return [
            tuple(self._precedent(row, distance) for row, distance in zip(*near, strict=True) if row >= 0)
            for near in zip(rows.tolist(), distances.tolist(), strict=True)
        ]

    def _precedent(self, row: int, squared_distance: float) -> Precedent:
        (case,) = self._cases.get_batch(row // _BATCH).slice(row % _BATCH, 1).to_pylist()
        return Precedent(similarity=round(max(0.0, 1 - squared_distance / 2), 3), **case)


def write_index(cases: Iterable[tuple[Case, Any]], model: str, out: Location) -> int:
    """Of cases with their unit vectors. Streams them to disk, and returns their number."""
    import faiss

    count, remaining = 0, iter(cases)
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        with (draft / "raw").open("wb") as raw, pa.ipc.new_file(str(draft / _CASES), CASE_SCHEMA) as table:
            while batch := list(islice(remaining, _BATCH)):
                table.write_batch(pa.RecordBatch.from_pylist([_row(case) for case, _ in batch], CASE_SCHEMA))
                raw.write(np.array([vector for _, vector in batch], np.float16).tobytes())
                count += len(batch)
        if count:
            vectors = np.memmap(draft / "raw", np.float16, "r").reshape(count, -1)
            faiss.write_index(_searchable(vectors), str(draft / _VECTORS))
            (draft / "raw").unlink()
            Location.parse(draft / _ABOUT).write_json({"format": FORMAT, "model": model, "cases": count})
            out.receive_folder(Location.parse(draft), last=_ABOUT)
    return count


def _row(case: Case) -> dict[str, Any]:
    assert case.verdict is not None
    verdict = asdict(case.verdict)
    labels = {task: list(dict.fromkeys(verdict[task])) for task in ("charges", "articles")}
    months = None if verdict["life"] or verdict["death"] else verdict["months"]
    return {"id": case.id, "fact": case.fact, **verdict, **labels, "months": months}


def _searchable(vectors: Any) -> Any:
    import faiss

    count, size = vectors.shape
    if count <= _EXACT_UP_TO:
        index = faiss.index_factory(size, "SQfp16")
    else:
        cells = math.isqrt(count)
        index = faiss.index_factory(size, f"PCAR{min(size, _SHORT_SIZE)},IVF{cells},SQ8")
        sample = np.random.default_rng(0).permutation(count)[: cells * _CASES_FOR_A_CELL]
        index.train(np.asarray(vectors[np.sort(sample)], np.float32))
        faiss.extract_index_ivf(index).nprobe = _CELLS_SEARCHED
    for first in range(0, count, 64 * _BATCH):
        index.add(np.asarray(vectors[first : first + 64 * _BATCH], np.float32))
    return index
