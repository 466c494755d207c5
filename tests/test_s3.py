"""Data, runs and models on a SeaweedFS server that the test starts."""

import json
import secrets
import shutil
from contextlib import suppress

import pytest
from pyarrow import fs

from neurjudge.corpus.fictional import SAMPLE_FACT
from tests.processes import ENVIRONMENT, free_port, run, started, wait_for
from tests.support import GRU, demo_flags

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS")]


@pytest.fixture(scope="module")
def s3(cases_file, tmp_path_factory):
    """Gives the environment of a client. The bucket `cases` holds cases.jsonl."""
    folder, port, secret = tmp_path_factory.mktemp("s3"), free_port(), secrets.token_hex(16)
    keys = [{"accessKey": "test", "secretKey": secret}]
    identities = [{"name": "test", "credentials": keys, "actions": ["Admin"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", f"-dir={folder}", f"-s3.config={folder}/s3.json"]
    command += [f"-s3.port={port}", "-s3.port.iceberg=0", "-master.telemetry=false", "-volume.max=64"]
    command += ["-master.volumeSizeLimitMB=64", "-master.electionTimeout=1s"]
    ports = ["s3.port.grpc", *(f"{s}.port{p}" for s in ("master", "volume", "filer") for p in ("", ".grpc"))]
    command += [f"-{name}={free_port()}" for name in ports]
    client = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def uploaded():
        with suppress(OSError):
            store, _ = fs.FileSystem.from_uri("s3://cases?allow_bucket_creation=true")
            store.create_dir("cases")
            fs.copy_files(str(cases_file), "cases/cases.jsonl", destination_filesystem=store)
            return True

    with started(*command, log=folder / "log") as server, pytest.MonkeyPatch.context() as patch:
        for name, value in client.items():
            patch.setenv(name, value)
        wait_for(uploaded, server, 120)
        yield ENVIRONMENT | client


def test_a_run_is_killed_resumed_scored_exported_and_used_on_s3(s3):
    store, _ = fs.FileSystem.from_uri("s3://cases")
    command = ["neurjudge", "train", "--data", "s3://cases/cases.jsonl", "--out", "s3://cases/run", "--test"]
    command += demo_flags(*GRU, "train.epochs=8")
    with started(*command, env=s3) as driver:
        wait_for(lambda: store.get_file_info("cases/run/checkpoints/latest.pt").is_file, driver)
    resumed = run(*command, env=s3)
    assert resumed.returncode == 0 and "Resuming after step" in resumed.stdout, resumed.stdout
    names = [file.path for file in store.get_file_info(fs.FileSelector("cases/run", recursive=True))]
    assert not [name for name in names if "/." in name or "checkpoints" in name]
    assert any("tensorboard/events" in name for name in names)

    exported = run("neurjudge", "export", "s3://cases/run", "--out", "s3://cases/int8", "--int8", env=s3)
    assert exported.returncode == 0, exported.stdout
    judged = run("neurjudge", "predict", "s3://cases/int8", "--text", SAMPLE_FACT, env=s3)
    assert json.loads(judged.stdout)["charges"][0]["name"] == "盗窃"


def test_a_wrong_secret_or_bucket_is_one_line(s3):
    command = ["neurjudge", "prepare", "--data", "s3://cases/cases.jsonl", *demo_flags(), "--out"]
    denied = run(*command, "s3://cases/out", env=s3 | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    absent = run(*command, "s3://absent/out", env=s3)
    for result, cause in ((denied, "ACCESS_DENIED"), (absent, "absent")):
        assert result.returncode == 2 and cause in result.stdout and "Traceback" not in result.stdout
