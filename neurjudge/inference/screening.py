"""Whether a text is a case that a model can judge, and what its reader should know about it."""

import re

from neurjudge.corpus.neutral import SURNAMES
from neurjudge.inference import notes
from neurjudge.inference.notes import Language

FEWEST_CHARACTERS = 10
_CHINESE = re.compile("[\u4e00-\u9fff]+")
_OTHER_LETTERS = re.compile(r"[^\W\d_\u4e00-\u9fff]+")
_KANA = re.compile("[\u3040-\u30ff]")
_NAME = f"[\u4e00-\u9fff]\\d?[某×X*]+(?:[甲乙丙丁戊]|\\d(?!\\d))?|[{SURNAMES}][\u4e00-\u9fff]"
_DEFENDANTS = re.compile(f"被告人({_NAME})(?:[\u4e00-\u9fff]?、(?:被告人)?({_NAME})(?![^,。]{{0,20}}另案))?")
_PLURAL = re.compile("[二两三四五六七八九各众几]名?被告人")


def reason_to_refuse(fact: str, language: Language) -> str | None:
    chinese, other = (sum(map(len, letters.findall(fact))) for letters in (_CHINESE, _OTHER_LETTERS))
    if not fact:
        return notes.EMPTY.say(language)
    if other > max(2 * chinese, 5) or 5 * len(_KANA.findall(fact)) > chinese > 0:
        return notes.NOT_CHINESE.say(language)
    return notes.TOO_SHORT.say(language, fewest=FEWEST_CHARACTERS) if chinese < FEWEST_CHARACTERS else None


def has_several_defendants(fact: str) -> bool:
    """Courts write 王某 and 王某某 for one person, and 王某甲 and 王某乙 for two."""
    names = {
        re.sub("[某×X*]+", "", name) for pair in _DEFENDANTS.findall(fact)[:200] for name in pair if name
    }
    people = {name for name in names if not any(other != name and other.startswith(name) for other in names)}
    return len(people) > 1 or bool(_PLURAL.search(fact))
