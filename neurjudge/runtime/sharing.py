"""Checking that every node sees the same storage, before any work depends on it."""

import uuid

from neurjudge.corpus.sources import is_read_in_place
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.storage import Location

_SECONDS = 180


def check_shared(data: str, out: Location) -> None:
    """Each node finds a new file and writes another, so that a like-named folder on its own disk fails."""
    import ray

    nodes = [node for node in ray.nodes() if node["Alive"] and {"CPU", "GPU"} & node["Resources"].keys()]
    if {node["NodeID"] for node in nodes} <= {ray.get_runtime_context().get_node_id()}:
        return
    source = Location.parse(data) if is_read_in_place(data) else None
    question, visit = out / f".probe-{uuid.uuid4().hex}", ray.remote(num_cpus=0)(_visit)
    answers = [out / f"{question.name}-{number}" for number in range(len(nodes))]
    question.write_text("")
    try:
        visits = [
            visit.options(label_selector={"ray.io/node-id": node["NodeID"]}).remote(source, question, answer)
            for node, answer in zip(nodes, answers, strict=True)
        ]
        for node, outcome in zip(nodes, visits, strict=True):
            try:
                problem = ray.get(outcome, timeout=_SECONDS)
            except ray.exceptions.RayError as error:
                problem = f"could not check {out} ({first_line(getattr(error, 'cause', error))})"
            if problem:
                raise NeurJudgeError(
                    f"The node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}) {problem}. "
                    "Put --data and --out on storage that every node can use."
                )
    finally:
        for file in (question, *answers):
            file.delete()


def _visit(source: Location | None, question: Location, answer: Location) -> str | None:
    try:
        if not question.exists():
            return f"does not see {question.parent}"
        if source and not source.exists():
            return f"does not see {source}"
        answer.write_text("")
    except OSError as error:
        return f"cannot use the storage ({first_line(error)})"
    return None
