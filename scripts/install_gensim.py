#!/usr/bin/env python3
"""Builds gensim from its source release, into the environment of the Python that runs this.

gensim has no wheel for Python 3.14, and the C files in its source release are too old to compile for it.
Without them, its build makes new ones with Cython. Needs a C++ compiler.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

VERSION = "4.4.0"


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def drop_lines(file: Path, holding: str) -> None:
    lines = file.read_text("utf-8").splitlines(keepends=True)
    file.write_text("".join(line for line in lines if holding not in line), "utf-8")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip("download", "--no-deps", "--no-binary", "gensim", "--dest", folder, f"gensim=={VERSION}")
        with tarfile.open(Path(folder, f"gensim-{VERSION}.tar.gz")) as archive:
            archive.extractall(folder)
        source = Path(folder, f"gensim-{VERSION}")
        for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
            generated.unlink()
        # The release lacks the Cython source of its Levenshtein index, which word2vec does not use.
        drop_lines(source / "setup.py", "fastss")
        drop_lines(source / "gensim/similarities/__init__.py", "levenshtein")
        pip("install", source)


if __name__ == "__main__":
    main()
