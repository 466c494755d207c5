import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from neurjudge.corpus.download import HUB_FILES
from neurjudge.errors import NeurJudgeError
from tests.support import PHRASE_COUNT, Messages, flat, prepare_here, record
from tests.test_preparing import official_zip

HUB = "/datasets/china-ai-law-challenge/cail2018/resolve/main/data/"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        if (content := self.server.files.get(self.path)) is None:
            return self.send_error(404)
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        return self.wfile.write(content[start : self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cut = {}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("NEURJUDGE_CAIL_URL", f"{server.url}/all.zip")
        monkeypatch.setenv("NEURJUDGE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("subset", "read"),
    [("small", {"train": 110, "valid": 110, "test": 110}), ("big", {"train": 440, "test": 110})],
)
def test_cail_comes_from_the_hub_once(server, tmp_path, subset, read):
    for name in HUB_FILES[subset]:
        content = io.BytesIO()
        pq.write_table(pa.Table.from_pylist([flat(record(f"{name}{n}")) for n in range(110)]), content)
        server.files[HUB + name] = content.getvalue()
    messages = Messages()
    manifest = prepare_here(f"cail-{subset}", tmp_path / "one", progress=messages).manifest
    assert (manifest.read, manifest.official, manifest.protocol) == (read, subset, "paper")
    assert (f"Downloading {name}", len(content.getvalue()), len(content.getvalue())) in messages.steps
    prepare_here(f"cail-{subset}", tmp_path / "two")
    assert len(server.requests) == len(HUB_FILES[subset])


def test_the_zip_stands_in_for_the_hub(server, tmp_path):
    server.files["/all.zip"] = official_zip(tmp_path / "all.zip").read_bytes()
    assert prepare_here("cail-big", tmp_path / "big").manifest.read == {"train": 200, "test": 9}
    server.requests.clear()
    assert prepare_here("cail-small", tmp_path / "small").manifest.read["train"] == 120
    assert server.requests == []


def test_a_broken_download_continues(server, tmp_path, cases_file, prepared):
    server.files["/cases.jsonl"], server.cut = cases_file.read_bytes(), 70_000
    with pytest.raises(NeurJudgeError, match=r"Cannot download cases\.jsonl"):
        prepare_here(f"{server.url}/cases.jsonl", tmp_path / "out")
    server.cut = None
    assert (
        prepare_here(f"{server.url}/cases.jsonl", tmp_path / "out", phrase_count=PHRASE_COUNT).manifest
        == prepared.manifest
    )
    assert server.requests[-1] == ("/cases.jsonl", "bytes=65536-")


def test_unreachable_data_says_what_to_do_and_caches_nothing(server, tmp_path):
    server.files["/all.zip"] = b"<html>Sign in</html>"
    with pytest.raises(NeurJudgeError, match=r"answered 404.*something other.*pass it as --data"):
        prepare_here("cail-big", tmp_path / "out")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size]
