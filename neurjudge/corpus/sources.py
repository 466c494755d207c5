"""What `--data` names: which files hold the training, validation and test cases."""

import hashlib
import io
import re
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import PurePosixPath

from neurjudge.corpus.download import fetch_cail, fetch_url
from neurjudge.corpus.files import papers
from neurjudge.corpus.files.layout import JSON_SUFFIXES, TABLE_SUFFIXES
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.progress import Progress
from neurjudge.storage import Location

SPLITS = ("train", "valid", "test")
_NAMED = {"cail-small": "small", "cail-big": "big"}
_OFFICIAL_MARKS = {"small": "exercise_contest", "big": "first_stage"}
_SUFFIXES = (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".parquet")
_BY_HASH = "Splitting {} by a hash of the fact: 80% train, 10% valid, 10% test."
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "训练", "训练集"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "验证", "验证集"], "valid"),
    **dict.fromkeys(["test", "testing", "测试", "测试集"], "test"),
}


@dataclass(frozen=True)
class Source:
    root: Location  # a folder, or a zip
    files: dict[
        str, str | None
    ]  # a file, or a folder of documents, within the root -> its split; None: by hash
    official: str | None = None  # "small" or "big", for CAIL's own files

    @property
    def is_zip(self) -> bool:
        return not self.root.is_folder()

    def locations(self) -> dict[str, Location]:
        return {name: self.root / name for name in self.files}

    def fingerprint(self, columns: str) -> str:
        digest = hashlib.sha256(repr([sorted(self.files.items()), columns]).encode())
        named = [self.root] if self.is_zip else [self.root / name for name in sorted(self.files)]
        for location in (file for each in named for file in _files_in(each)):
            with location.open() as file:
                while block := file.read(2**22):
                    digest.update(block)
        return digest.hexdigest()[:16]

    def copy_to(self, folder: Location, progress: Progress) -> dict[str, Location]:
        """Plain files under `folder`, for a zip or for files that other machines cannot see."""
        copies = {name: folder / f"{n}-{PurePosixPath(name).name}" for n, name in enumerate(self.files)}
        for number, (name, copy) in enumerate(copies.items()):
            progress.advance("Unpacking", number, len(copies), name)
            if not self.is_zip:
                copy.receive_file(self.root / name)
                continue
            with _open_zip(self.root) as archive, copy.create() as file:
                try:
                    shutil.copyfileobj(archive.open(name), file, 2**22)
                except (zipfile.BadZipFile, RuntimeError) as error:
                    raise NeurJudgeError(f"Cannot unpack {self.root}: {first_line(error)}.") from error
        progress.advance("Unpacking", len(copies), len(copies))
        return copies


def is_download(data: str) -> bool:
    return data in _NAMED or data.startswith(("http://", "https://"))


def is_read_in_place(data: str) -> bool:
    """By the workers. Downloads and zips are read by the driver, which copies them to --out."""
    return not is_download(data) and not data.lower().endswith(".zip")


def check_exists(data: str) -> None:
    if not is_download(data) and not Location.parse(data).exists():
        raise NeurJudgeError(
            f"There is nothing at {Location.parse(data)}. Give a path, cail-small or cail-big."
        )


def find_source(data: str, subset: str, progress: Progress) -> Source:
    """`subset` chooses between CAIL-small and CAIL-big where a zip or folder holds both."""
    check_exists(data)
    if data in _NAMED:
        subset = _NAMED[data]
        root = Location.parse(fetch_cail(subset, progress))
    else:
        root = Location.parse(fetch_url(data, progress) if is_download(data) else data)

    if root.is_folder():
        names = root.names(recursive=True)
    elif root.name.lower().endswith(".zip"):
        with _open_zip(root) as archive:
            names = archive.namelist()
    else:
        progress.say(_BY_HASH.format(root.name))
        return Source(root.parent, {root.name: None})
    names = sorted(name for name in names if not papers.is_clutter(name))
    readable = [name for name in names if name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
    if (
        not _top_level(readable, root)
        and root.is_folder()
        and (documents := _documents(root, names, progress))
    ):
        return documents

    def marked(key: str, among: list[str]) -> list[str]:
        return [name for name in among if _OFFICIAL_MARKS[key] in f"{root.name}/{name}"]

    own = [
        name for name in _top_level(readable, root) if not any(marked(key, [name]) for key in _OFFICIAL_MARKS)
    ]
    present = [key for key in _OFFICIAL_MARKS if marked(key, readable)]
    if present and "train" not in map(_split_of, own):  # a user's files outrank a copy of CAIL beside them
        official = subset if subset in present else present[0]
        if data not in _NAMED:
            choice = "; data.subset chooses small or big" if len(present) > 1 else ""
            progress.say(f"Taking CAIL-{official} from {root.name}{choice}.")
        return Source(root, _assign_splits(root, marked(official, readable), progress), official)

    files = _assign_splits(root, own, progress)
    lookalikes = (n for n in names if "." in n and (_split_of(n) or n.split("/")[0].lower() in _SPLIT_WORDS))
    if skipped := sorted({*own, *lookalikes} - files.keys()):
        progress.say(
            f"Not reading {', '.join(skipped[:5])}{' and more' if skipped[5:] else ''}: only JSON, CSV, TSV, "
            "xlsx and Parquet files named for their split, or directly in a folder so named, are read."
        )
    return Source(root, files)


def _documents(root: Location, names: list[str], progress: Progress) -> Source | None:
    """A folder of documents, or one with such a folder or a text file for each split."""
    if any(mark in name for name in names for mark in _OFFICIAL_MARKS.values()):
        return None
    tops = {name.split("/")[0] for name in names if name.lower().endswith(papers.SUFFIXES)}
    splits: dict[str, str | None] = {
        top: _SPLIT_WORDS.get(PurePosixPath(top).stem.lower()) for top in sorted(tops)
    }
    if "train" in splits.values():
        if others := [top for top, split in splits.items() if not split]:
            progress.say(f"Not reading {', '.join(others[:5])}: it is in none of train, valid and test.")
        return Source(root, {top: split for top, split in splits.items() if split})
    if tops:
        progress.say(_BY_HASH.format(root.name))
    return Source(root.parent, {root.name: None}) if tops else None


def _files_in(location: Location) -> list[Location]:
    return [location / name for name in papers.documents_in(location)] if location.is_folder() else [location]


def _assign_splits(root: Location, names: list[str], progress: Progress) -> dict[str, str | None]:
    splits = {name: _split_of(name) for name in names}
    if list(splits.values()) == [None]:
        progress.say(_BY_HASH.format(names[0]))
        return splits
    if "train" not in splits.values():
        raise NeurJudgeError(f"{root} holds no training file. Name one train.jsonl, or give a single file.")
    return {name: split for name, split in splits.items() if split}


def _top_level(names: list[str], root: Location) -> list[str]:
    """Files in the root or in a folder named for a split. Deeper ones may be earlier outputs of ours."""
    paths = {name: PurePosixPath(name).parts for name in names}
    if not root.is_folder() and len({parts[0] for parts in paths.values()}) == 1:
        paths = {name: parts[1:] or parts for name, parts in paths.items()}  # a zip of a folder
    return [n for n, p in paths.items() if len(p) == 1 or (len(p) == 2 and p[0].lower() in _SPLIT_WORDS)]


def _split_of(name: str) -> str | None:
    path = PurePosixPath(name.lower())
    found = {
        _SPLIT_WORDS[word] for word in re.findall("[a-z]+|训练|验证|测试", path.stem) if word in _SPLIT_WORDS
    }
    return found.pop() if len(found) == 1 else _SPLIT_WORDS.get(path.parent.name)


def _open_zip(location: Location) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(io.BufferedReader(location.open(), 2**20))
    except zipfile.BadZipFile as error:
        raise NeurJudgeError(f"{location} is not a whole zip file. Download it again.") from error
