"""The parts of a whole judgment or indictment: its facts, and its verdict."""

import re

from neurjudge.cases import Verdict
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.errors import BadRecordError
from neurjudge.law.citing import FIRST_OFFENCE, NUMERAL, parse_articles, parse_term
from neurjudge.law.naming import parse_charges

_TITLE = re.compile(
    "(?:判决书|裁定书|起诉书)[^,。]{0,40}号(?:原?公诉机关|抗诉机关|自诉人|被告|上诉人|附带民事)"
)
_HEADING_END = re.compile("(?:现已)?审理终结。?")
# A civil judgment that the facts quote convicts nobody.
_VERDICT = re.compile(
    "(?:[判裁][决決定]如下|判决:|判决结果|裁判结果)(?=[^。]{0,60}?(?:犯[^。]{2,40}罪|判[处處]|无罪))|裁定如下(?=:驳回上诉)"
)
_REASONING = re.compile("(?:本院|(?:原审|一审|原判)(?:法院|判决)?)(?:经(?:审理|审查))?[认認][为為]")
_AFTER_FACTS = re.compile(
    f"{_VERDICT.pattern}|{_REASONING.pattern}|(?<=。)法院认为|判决理由|指控罪名(?!成立|无|及|和)"
)
_LEAD_IN = re.compile("(?<=。)(?:针对|关于|对于?|据此|综上|依照|根据)[^。]{0,200}[,:]$")
# The court's own findings outrank a lower court's, and those outrank the accusation.
_OPENINGS = [
    re.compile(opening)
    for opening in (
        "(?<![另又还再经])经?(?:本院|法庭|二审|依法){0,3}(?:审理|审查|庭审)查明|本院查明",
        "原(?:判|审(?:判决|法院)?)(?:经审理)?(?:认定|查明)",
        "(?<![对所的述控])指控事实(?![清成无没和及,、])",
        "(?:公诉机关|[^。,]{0,20}检察院|起诉书|自诉人[^。,]{0,6})(?:指控|诉称)(?![^。]{0,300}提起公诉)",
    )
]
_AS_BEFORE = re.compile(
    "[^。]{0,40}?(?:指控|原判|原审|一审|认定)[^。]{0,30}?(?:一致|相同|无异|事实清楚|属实|予以确认)"
)
_RESUMING = (
    "(?:$|(?<=。)(?=[另又再还]经?(?:审理)?查|"
    "(?:[二三四五六七八九]、|\\([二三四五六七八九]\\))(?![^。,]{0,10}(?:证|鉴定|供述|陈述|笔录))|\\d[、.]\\d{4}年))"
)
_EVIDENCE = re.compile(
    "(?:(?<=。)[^。,:]{0,12}?(?:上述|以上)(?:指控|犯罪)?的?(?:事实|指控)|(?:认定|证明|证实)上述事实的证据).*?"
    + _RESUMING
)
_ARGUMENT = re.compile(
    f"(?<=。)(?:(?:被告人|上诉人|辩护人|其辩护人)[^。,]{{0,20}}(?:辩称|辩护意见|上诉(?:称|提出))|宣判后).*?{_RESUMING}"
)
_CONVICTION = re.compile("犯([^,。;]{2,60}?罪(?:\\(未遂\\))?),?((?:判处|免[予于除]|单处)[^;。]*)")
_DEFENDANT = re.compile("(?:被告人|上诉人|被告单位)([^,。;]{2,30}?)犯(?!罪)")
_CITATION = re.compile(f"刑法》(?:\\([^)]{{0,12}}\\))?([第条款项之、,;和及(){NUMERAL[1:-2]}]+[条款项一二三])")


def is_document(text: str) -> bool:
    """CAIL's facts quote judgments and indictments too, but have neither a heading nor a verdict."""
    return bool(_VERDICT.search(text) or ("书" in text[:160] and _TITLE.search(text, 0, 200)))


def without_reasoning(text: str) -> str:
    return _before(_REASONING, text) if "认为" in text or "認為" in text else text


def facts_of(document: str) -> str:
    """Of cleaned text. Leaves out the heading, the evidence, the arguments, the reasoning and the verdict."""
    heading, *rest = _HEADING_END.split(document.rpartition("如不服本")[0] or document, maxsplit=1)
    for body in (*rest, heading):  # a short judgment may state the facts before its heading ends
        starts = (found.start() for opening in _OPENINGS for found in opening.finditer(body))
        if (first := next((at for at in starts if not _AS_BEFORE.match(body, at)), None)) is not None:
            return _section(body[first:])
    return _section(rest[0] if rest else heading)


def _section(text: str) -> str:
    return _ARGUMENT.sub("", _EVIDENCE.sub("", _before(_AFTER_FACTS, text)))


def _before(marker: re.Pattern[str], text: str) -> str:
    found = marker.search(text)
    return _LEAD_IN.sub("", text[: found.start()]) if found else text


def verdict_of(document: str) -> Verdict | None:
    """The labels in a judgment's own verdict. None for any other text."""
    reasons, formula, rest = clean_fact(document).rpartition("判决如下")
    if not formula:
        return None
    verdict = re.split("如不服本|审判[长员]", rest)[0]
    if len(set(_DEFENDANT.findall(verdict))) > 1:
        raise BadRecordError("the verdict is on several defendants, so its labels must come from a table")
    if (
        re.search("撤销|维持|前罪|原判", verdict)
        or "裁定如下" in rest
        or not (convictions := _CONVICTION.findall(verdict))
    ):
        raise BadRecordError("the verdict is not a plain conviction, so its labels must come from a table")
    charges = tuple(name for written, _ in convictions for name in parse_charges(written))
    cited = [
        n for citation in _CITATION.findall(reasons.rpartition("。")[2]) for n in parse_articles(citation)
    ]
    articles = tuple(number for number in cited if number >= FIRST_OFFENCE)
    combined = re.search("决定执行[^;。]*", verdict)
    if len(convictions) > 1 and not combined:
        return Verdict(charges, articles, None)
    sentence = combined[0] if combined else convictions[0][1]
    return Verdict(charges, articles, *parse_term(re.split("[,(]", sentence)[0]))
