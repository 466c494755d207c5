import json
import shutil

import pytest

from neurjudge.errors import NeurJudgeError
from neurjudge.inference.description import Description
from neurjudge.inference.folder import load_model
from neurjudge.runtime import rolling
from tests.support import GRU, Messages, tiny_settings, train_here


@pytest.fixture
def follow(monkeypatch):
    """Makes one change before each look at the path. Gives the ids that were deployed, and what was said."""

    def run(path, changes, deploy=lambda model: load_model(model.folder), failed=False):
        deployed, messages, remaining = [], Messages(), iter(changes)

        def record(model):
            deploy(model)
            deployed.append(model.id)

        monkeypatch.setattr(rolling.time, "sleep", lambda _: (next(remaining) or tuple)())
        with pytest.raises(StopIteration):
            rolling.follow(str(path), Description.read(path), record, lambda: failed, messages)
        return deployed, messages.lines

    return run


def test_a_model_copied_over_the_old_one_rolls_in_once_it_is_whole(follow, prepared, gru_folder, tmp_path):
    new = train_here(prepared, tmp_path / "run", tiny_settings(*GRU, "train.max_steps=1"))[0].model
    path = shutil.copytree(gru_folder, tmp_path / "served")

    def copy(name):
        return lambda: shutil.copy((new / name).path, path)

    rest = [copy("weights.safetensors"), copy("fitted.safetensors"), None]
    deployed, said = follow(path, [copy("neurjudge.json"), None, None, *rest])
    assert deployed == [Description.read(new).id]
    assert len(said) == 2 and "weights are not those" in said[0] and "Now serving" in said[1]


@pytest.mark.parametrize("damage", [lambda saved: [], lambda saved: saved | {"settings": {"data": {"x": 1}}}])
def test_an_unreadable_model_is_named_once_and_ends_nothing(follow, gru_folder, tmp_path, damage):
    file = shutil.copytree(gru_folder, tmp_path / "served") / "neurjudge.json"
    damaged = json.dumps(damage(json.loads(file.read_bytes())))
    deployed, (said,) = follow(file.parent, [lambda: file.write_text(damaged), None, None, None])
    assert deployed == [] and "damaged" in said and "is still serving" in said


def test_a_rollout_that_fails_in_the_replicas_is_undone(follow, model_folder, gru_folder, tmp_path):
    link, old = tmp_path / "current", Description.read(gru_folder).id
    link.symlink_to(gru_folder)

    def deploy(model):
        if model.id != old:
            raise NeurJudgeError("No room.")

    changes = [link.unlink, lambda: link.symlink_to(model_folder), None, None]
    assert follow(link, changes, deploy, failed=True) == ([old], [f"No room. Model {old} is still serving."])
