"""The files in cluster/, against KubeRay's and Ray's own schemas, and on a local cluster."""

import json
import shlex
from importlib.metadata import version

import jsonschema
import pytest
import requests
import yaml
from ray.autoscaler._private.util import fillout_defaults, validate_config
from ray.serve.schema import ServeDeploySchema

from neurjudge import Judge
from neurjudge.runtime.application import Options
from tests.processes import ROOT, cluster, deployed, free_port, run
from tests.support import GRU, demo_flags

MANIFESTS = {file.stem: yaml.safe_load(file.read_text()) for file in ROOT.glob("cluster/kubernetes/*.yaml")}
STORAGE = MANIFESTS.pop("storage")


def closed(schema):
    """Kubernetes drops a misspelt key in silence."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


@pytest.mark.parametrize("name", sorted(MANIFESTS))
def test_a_manifest_fits_kuberays_schema(real_data, name):
    manifest = MANIFESTS[name]
    schema = closed(json.loads((real_data / f"kuberay/{manifest['kind'].lower()}.schema.json").read_bytes()))
    jsonschema.validate(manifest, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(manifest | {"spec": manifest["spec"] | {"entryPoint": ""}}, schema)


@pytest.mark.parametrize("name", sorted(MANIFESTS))
def test_a_manifest_is_private_and_has_storage_and_shared_memory(name):
    spec = MANIFESTS[name]["spec"]
    spec = spec.get("rayClusterSpec") or spec.get("rayClusterConfig") or spec
    head = spec["headGroupSpec"]
    assert spec["authOptions"]["mode"] == "token" and spec["rayVersion"] == version("ray")
    assert head["serviceType"] == "ClusterIP" and not head.get("enableIngress")
    for group in [head, *spec["workerGroupSpecs"]]:
        pod = group["template"]["spec"]
        (container,), volumes = pod["containers"], {volume["name"]: volume for volume in pod["volumes"]}
        mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
        assert mounted["/dev/shm"]["emptyDir"]["medium"] == "Memory"
        assert mounted["/storage"]["persistentVolumeClaim"]["claimName"] == STORAGE["metadata"]["name"]
        assert container["image"].endswith(f":{version('neurjudge')}")
        assert all(
            "valueFrom" in entry or entry["value"].startswith("/storage/") for entry in container["env"]
        )


def test_the_serve_config_and_the_vm_file_fit_rays_schemas():
    config = ServeDeploySchema.model_validate(yaml.safe_load(MANIFESTS["service"]["spec"]["serveConfigV2"]))
    assert Options.model_validate(config.applications[0].args).device == "gpu"
    launcher = yaml.safe_load((ROOT / "cluster/aws.yaml").read_text())
    validate_config(fillout_defaults(launcher))
    assert launcher["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in launcher["head_start_ray_commands"][-1]


def test_the_training_manifests_put_all_workers_on_one_node():
    job = MANIFESTS["train"]["spec"]
    for spec in (job["rayClusterSpec"], MANIFESTS["cluster"]["spec"]):
        (group,) = spec["workerGroupSpecs"]
        gpu_count = group["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]
        assert group["maxReplicas"] == 1 and f"--workers {gpu_count} " in job["entrypoint"]
    assert yaml.safe_load((ROOT / "cluster/aws.yaml").read_text())["max_workers"] == 1


def test_the_image_copies_only_what_the_builder_is_given():
    lines = (ROOT / "cluster/Dockerfile").read_text().splitlines()
    copied = {name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]}
    assert copied == {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"}
    assert all((ROOT / name).exists() for name in copied)


@pytest.mark.slow
def test_the_entry_points_and_the_serve_config_run_on_a_local_cluster(cases_file, tmp_path):
    small = ["--data", cases_file, *demo_flags(*GRU, "train.epochs=1")]
    with cluster(2) as env:
        assert requests.get(f"{env['RAY_DASHBOARD_ADDRESS']}/api/jobs/").status_code == 401
        for name, flags in (("train", ["--workers", 1]), ("tune", ["--trials", 1])):
            command = shlex.split(MANIFESTS[name]["spec"]["entrypoint"].replace("/storage", str(tmp_path)))
            result = run("ray", "job", "submit", "--", *command, *small, *flags, env=env)
            assert result.returncode == 0, result.stdout
        assert (tmp_path / "runs/search/best.yaml").exists()

        config = yaml.safe_load(
            MANIFESTS["service"]["spec"]["serveConfigV2"].replace("/storage", str(tmp_path))
        )
        config["http_options"] = {"host": "127.0.0.1", "port": (port := free_port())}
        config["applications"][0]["args"] |= {"device": "cpu", "min_replicas": 1}
        (tmp_path / "serve.yaml").write_text(yaml.safe_dump(config))
        assert deployed(tmp_path / "serve.yaml", env)["status"] == "RUNNING"
        served = requests.get(f"http://127.0.0.1:{port}/v1/model").text
        assert Judge.load(tmp_path / "runs/big").model.id in served
