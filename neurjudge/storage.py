"""Files and folders, local or behind a URI, on pyarrow's file systems."""

import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

import pyarrow as pa
from pyarrow import fs as arrow_fs

from neurjudge.errors import NeurJudgeError, first_line


@dataclass(frozen=True)
class Location:
    fs: arrow_fs.FileSystem
    path: str

    @classmethod
    def parse(cls, name: str | Path | Location) -> Location:
        """Local paths become absolute, because Ray's workers run in other directories."""
        if isinstance(name, Location):
            return name
        if "://" not in str(name):
            path = Path(name).expanduser()
            # A link to a file keeps its own name, which tells the format. The Hub's cache is made of such.
            path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
            return cls(arrow_fs.LocalFileSystem(), path.as_posix())
        try:
            fs, inner = arrow_fs.FileSystem.from_uri(str(name))
        except (pa.ArrowException, OSError) as error:
            message = f"Cannot open {name}: {first_line(error)}. Check the URI."
            raise NeurJudgeError(re.sub(r"(?<=://)\S*@", "", message)) from None  # without its secret key
        return cls(fs, inner.rstrip("/"))

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.fs, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else f"{self.fs.type_name}://{self.path}"

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, arrow_fs.LocalFileSystem)

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def parent(self) -> Self:
        return type(self)(self.fs, str(PurePosixPath(self.path).parent))

    def holds(self, other: Location) -> bool:
        """Whether `other` is this, or lies inside it, through links too."""
        if self.is_local and other.is_local:
            return Path(other.path).resolve().is_relative_to(Path(self.path).resolve())
        return PurePosixPath(str(other)).is_relative_to(str(self))

    def exists(self) -> bool:
        return self.fs.get_file_info(self.path).type != arrow_fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self.fs.get_file_info(self.path).type == arrow_fs.FileType.Directory

    def check_empty(self) -> None:
        if self.exists() and (not self.is_folder() or self.names()):
            raise NeurJudgeError(f"{self} is not empty. Give a new folder as --out.")

    def size(self) -> int:
        return self.fs.get_file_info(self.path).size

    def names(self, recursive: bool = False) -> list[str]:
        """What the folder holds, relative to it."""
        selector = arrow_fs.FileSelector(self.path, recursive=recursive, allow_not_found=True)
        return sorted(info.path[len(self.path) + 1 :] for info in self.fs.get_file_info(selector))

    def file_sizes(self) -> dict[str, int]:
        """Of every file below this folder, by its relative name."""
        found = self.fs.get_file_info(arrow_fs.FileSelector(self.path, recursive=True))
        return {info.path[len(self.path) + 1 :]: info.size for info in found if info.is_file}

    def state(self) -> list[tuple[str, int, int]]:
        """Changes whenever a file in this folder does."""
        files = self.fs.get_file_info(arrow_fs.FileSelector(self.path))
        return sorted((info.path, info.size, info.mtime_ns) for info in files)

    def open(self) -> pa.NativeFile:
        return self.fs.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except ValueError as error:
            raise NeurJudgeError(f"{self} is damaged ({first_line(error)}). Restore it.") from error

    def write_json(self, content: Any) -> None:
        self.write_text(json.dumps(content, ensure_ascii=False, indent=1))

    def write_text(self, text: str) -> None:
        with self.create() as file:
            file.write(text.encode(errors="replace"))

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Write a file that appears whole or not at all."""
        self.fs.create_dir(self.parent.path)
        partial = self._partial()
        try:
            with self.fs.open_output_stream(partial.path, compression=None) as file:
                yield file
            if self.is_local:  # or a machine that loses power may keep the name without the contents
                with Path(partial.path).open("r+b") as written:
                    os.fsync(written.fileno())
            self.fs.move(partial.path, self.path)
        finally:
            partial.delete()

    def receive_folder(self, source: Location, last: str) -> None:
        """Copy a folder here. Object stores cannot rename one, so there the file `last` marks it whole."""
        self.delete()
        for name in self.parent.names():
            if name.startswith(f".{self.name}.") and name.endswith(".partial"):  # left by a kill
                (self.parent / name).delete()
        target = self._partial() if self.is_local else self
        for name in sorted(source.names(), key=lambda name: name == last):
            (target / name).receive_file(source / name)
        if self.is_local:
            self.fs.move(target.path, self.path)

    def receive_file(self, source: Location) -> None:
        with source.open() as original, self.create() as copy:
            copy.upload(original)

    @contextmanager
    def local_path(self) -> Iterator[Path]:
        """This file or folder, or a temporary copy of it, for libraries that need a real path."""
        if self.is_local:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / self.name
            if self.is_folder():
                copy.mkdir()
            arrow_fs.copy_files(self.path, str(copy), source_filesystem=self.fs)
            yield copy

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            (self.fs.delete_dir if self.is_folder() else self.fs.delete_file)(self.path)

    def _partial(self) -> Self:
        return self.parent / f".{self.name}.{uuid.uuid4().hex[:8]}.partial"
