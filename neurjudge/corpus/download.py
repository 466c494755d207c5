"""Fetching CAIL2018, once."""

import hashlib
import os
from pathlib import Path
from urllib.parse import urlsplit

import requests
from filelock import FileLock

from neurjudge.config.hub import hub_endpoint
from neurjudge.errors import NeurJudgeError
from neurjudge.progress import Progress

_ZIP_URL = "https://cail.oss-cn-qingdao.aliyuncs.com/CAIL2018_ALL_DATA.zip"
_HUB_FOLDER = "datasets/china-ai-law-challenge/cail2018/resolve/main/data"
HUB_FILES = {
    "small": [f"exercise_contest_{split}-00000-of-00001.parquet" for split in ("train", "valid", "test")],
    "big": [
        *(f"first_stage_train-0000{part}-of-00004.parquet" for part in range(4)),
        "first_stage_test-00000-of-00001.parquet",
    ],
}
_TIMEOUT = (4, 30)  # seconds to connect, and of silence


class _UnreachableError(Exception):
    pass


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "neurjudge"
    return Path(os.environ.get("NEURJUDGE_CACHE", default)).expanduser().resolve()


def fetch_cail(subset: str, progress: Progress) -> Path:
    """The Hub's Parquet files, which are the smaller download, or else the organisers' zip."""
    archive, folder = cache_folder() / "CAIL2018_ALL_DATA.zip", cache_folder() / f"cail-{subset}"
    if archive.exists() and not all((folder / name).exists() for name in HUB_FILES[subset]):
        return archive
    try:
        for name in HUB_FILES[subset]:
            _download(f"{hub_endpoint()}/{_HUB_FOLDER}/{name}", folder / name, b"PAR1", progress)
    except _UnreachableError as hub_error:
        try:
            _download(os.environ.get("NEURJUDGE_CAIL_URL", _ZIP_URL), archive, b"PK", progress)
        except _UnreachableError as zip_error:
            raise NeurJudgeError(
                f"Cannot download cail-{subset}: {hub_error}; {zip_error}. Run again to continue, set "
                f"HF_ENDPOINT to a mirror, or fetch {_ZIP_URL} yourself and pass it as --data."
            ) from zip_error
        return archive
    return folder


def fetch_url(url: str, progress: Progress) -> Path:
    name = Path(urlsplit(url).path).name or "cases.jsonl"
    file = cache_folder() / hashlib.sha256(url.encode()).hexdigest()[:16] / name
    try:
        _download(url, file, b"", progress)
    except _UnreachableError as error:
        raise NeurJudgeError(f"Cannot download {name}: {error}. Check the address and run again.") from error
    return file


def _download(url: str, file: Path, magic: bytes, progress: Progress) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial, host = file.with_name(f".{file.name}.partial"), urlsplit(url).hostname
    with FileLock(file.with_name(f".{file.name}.lock")):
        if file.exists():
            return
        try:
            _continue(url, partial, f"Downloading {file.name}", progress)
        except requests.HTTPError as error:
            partial.unlink(missing_ok=True)
            raise _UnreachableError(f"{host} answered {error.response.status_code}") from error
        except requests.RequestException as error:
            raise _UnreachableError(f"no whole answer from {host}") from error
        with partial.open("rb") as content:
            start = content.read(len(magic))
        if start != magic:  # a proxy's sign-in page must not stay in the cache as data
            partial.unlink()
            raise _UnreachableError(f"{host} sent something other than {file.name}")
        partial.rename(file)


def _continue(url: str, partial: Path, task: str, progress: Progress) -> None:
    done = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            done = 0
        total = done + int(response.headers.get("Content-Length", 0))
        with partial.open("ab" if done else "wb") as file:
            for block in response.iter_content(2**16):
                done += file.write(block)
                if done < total or not total:
                    progress.advance(task, done, total or float("inf"), f"{done / 1e6:,.0f} MB")
    progress.advance(task, done, done, f"{done / 1e6:,.0f} MB")
