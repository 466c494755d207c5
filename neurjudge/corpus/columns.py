"""Which of a file's columns or keys hold the fact and the labels."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from neurjudge.errors import BadRecordError, NeurJudgeError

NESTING = ("meta", "term_of_imprisonment", "labels")  # objects whose keys count as the record's own
# For each role, its names in ranks. A lower rank counts only where no higher one is present.
_NAMES = {
    "id": ("id", "caseid", "编号", "案件编号", "案号", "序号"),
    "fact": (
        "fact facts 案情 事实 犯罪事实 案件事实 基本案情 案情描述 案情简介 事实描述",
        "factcut",
        "text content description 全文 正文 文本 内容 文书内容",
    ),
    "charge": ("accusation accusations accu charge charges crime crimes 罪名 判决罪名", "案由"),
    "article": ("relevantarticles article articles law laws 法条 相关法条 适用法条 法律条文 法律依据",),
    "term": ("imprisonment months termmonths 刑期 刑期月数", "termofimprisonment term sentence 量刑"),
    "life": ("lifeimprisonment life 无期 无期徒刑 是否无期",),
    "death": ("deathpenalty death 死刑 是否死刑",),
}
_UNIT = re.compile(r"\((.*)\)$|/(.*)$")


@dataclass(frozen=True)
class Columns:
    """What a user has said with --columns. The other roles go by their usual names."""

    given: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        pairs = [part.partition("=")[::2] for part in re.split("[,，]", text) if part.strip()]
        for role, name in pairs:
            if role.strip() not in _NAMES or not name.strip():
                raise NeurJudgeError(
                    f"--columns cannot hold {role.strip()!r}. Write ROLE=NAME, as in fact=经过,charge=定性. "
                    f"The roles are {', '.join(_NAMES)}."
                )
        return cls(tuple((role.strip(), name.strip()) for role, name in pairs))

    def roles(self, names: Iterable[str]) -> dict[str, str]:
        """The name that fills each role. Nested keys are joined by dots."""
        return _roles(tuple(names), self.given)

    def is_header(self, cells: Iterable[str]) -> bool:
        fact = dict(self.given).get("fact")
        return not set(map(_plain, cells)).isdisjoint(
            [_plain(fact)] if fact else " ".join(_NAMES["fact"]).split()
        )

    def check_present(self, names: Iterable[str], file: object) -> None:
        present = {_plain(name): name for name in names}
        for _, name in self.given:
            if _plain(name) not in present:
                raise NeurJudgeError(
                    f"{file} has no column {name}. Correct --columns: it has {listed(present.values())}."
                )


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"{name:.20}" for name in list(names)[:12]) or "none"


@lru_cache(maxsize=256)
def unit_of(name: str) -> str:
    """Of a header such as 刑期（年）. Empty for months."""
    units = {"月": "月|month", "年": "年|year", "日": "[天日]|day"}
    found = [unit for unit, words in units.items() if re.search(words, name, re.IGNORECASE)]
    if len(found) > 1:
        raise BadRecordError(f"the header {name:.20} names two units. Write the term as in 一年六个月")
    return "".join(found).strip("月")


@lru_cache(maxsize=256)
def _roles(names: tuple[str, ...], given: tuple[tuple[str, str], ...]) -> dict[str, str]:
    wanted: dict[str, tuple[str, ...]] = dict(_NAMES)
    if "fact_cut" in names or "term_cate" in names:  # LADAN's `term` is a class, and its `time` the months
        wanted["term"] = ("time",)
    taken = {_plain(name) for _, name in given}
    roles = {}
    for role, ranks in (wanted | {role: (_plain(name),) for role, name in given}).items():
        chosen = dict(given).get(role)
        for rank in ranks:
            usable = set(rank.split()) - (set() if chosen else taken)
            found = [name for name in names if name.strip() == chosen]
            found = found or [name for name in names if _plain(name) in usable]
            if role == "term" and len(found) == 2 and sorted(map(unit_of, found)) == ["", "年"]:
                roles["years"] = found.pop(list(map(unit_of, found)).index("年"))
            if len(found) > 1 and role != "id":
                raise BadRecordError(
                    f"both {found[0]} and {found[1]} may be the {role}. Choose with --columns"
                )
            if found:
                roles[role] = found[0]
                break
    return roles


def _plain(name: str) -> str:
    *outer, name = unicodedata.normalize("NFKC", name).strip().lower().split(".")
    kept = ".".join([*(part for part in outer if part not in NESTING), name])
    return re.sub(r"[\s_*:\ufeff\u200b-]", "", _UNIT.sub("", kept))
