"""Read the Criminal Law from a text or Markdown file into its articles."""

import re
from pathlib import Path

import charset_normalizer
import cn2an

from neurjudge.errors import NeurJudgeError

_NUMERAL = r"[零〇一二两三四五六七八九十百千]+|\d+"
# In wrapped text a cross-reference can start a line too; the words after it give it away.
_ARTICLE = re.compile(
    rf"第\s*(?P<number>{_NUMERAL})\s*[条條](?:之(?P<sub>{_NUMERAL}))?+"
    r"(?![的至第和或、，,。；]|[规規]定|所列|以外)[\s:：]*"
)
_HEADING = re.compile(rf"第\s*(?:{_NUMERAL})\s*[编編章节節][^，。；]*$|(?:[总總分附]\s*[则則]|目\s*[录錄])$")
_ANNEX = re.compile(rf"附\s*[件录錄]\s*(?:{_NUMERAL})?(?:[\s:：]|$)")
_FOOTNOTE = re.compile(r"[①-⑳]|\[\^?\d+\]|\[\^\w+\]")
# Page numbers and rules, then contents entries: with dot leaders, or as links.
_FURNITURE = re.compile(r"^[-—–=_*\s\d]*$|^第\s*\d+\s*页|[.…·]{3,}\s*\d+$|^[-*+\s]*\[.*\]\(#.*\)$")
_MARKS = re.compile(rf"^(?:[#>\s]|[-+*]\s)+|[*`]+|__|</?[a-zA-Z][^>]*>|{_FOOTNOTE.pattern}")
_LINK = re.compile(r"\[([^\]]*)\]\([^)]*\)")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_INVISIBLE = re.compile("[\ufeff\u200b-\u200f\u00ad\x1a]")
_PARAGRAPH_ENDS = tuple("。；：;:】")


def read_statute(path: str | Path) -> dict[int, str]:
    """Article number -> text, from a file in any common encoding."""
    try:
        decoded = charset_normalizer.from_path(Path(path).expanduser()).best()
    except OSError as error:
        raise NeurJudgeError(
            f"Cannot read the statute {path} ({error.strerror}). Give the path of a text or Markdown file."
        ) from error
    found = parse_statute(str(decoded or ""))
    if not found:
        raise NeurJudgeError(
            f"{path} holds no articles. Save the Criminal Law as UTF-8 text or Markdown, "
            "with each article starting a line as in 第二百六十四条."
        )
    return found


def parse_statute(text: str) -> dict[int, str]:
    """Article number -> text, one paragraph a line, with sub-articles after their parent."""
    bodies: dict[tuple[int, int], list[str]] = {}
    body: list[str] | None = None
    # Comments leave their line breaks behind, so that errors name the right line.
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), _INVISIBLE.sub("", text))
    for row, raw in enumerate(map(str.strip, text.splitlines()), 1):
        if _FURNITURE.search(raw) or _FOOTNOTE.match(raw):
            continue
        line = _MARKS.sub("", _LINK.sub(r"\1", raw)).strip()
        if start := _ARTICLE.match(line):
            key = (_number(start["number"], row), _number(start["sub"] or "0", row))
            if key in bodies:
                raise NeurJudgeError(
                    f"Line {row} of the statute repeats {start[0].strip()}. "
                    "Keep one version of one law in the file."
                )
            body = bodies[key] = [line[start.end() :]]
        elif bodies and _ANNEX.match(line):
            break
        elif raw.startswith("#") or _HEADING.match(line):
            body = None
        elif body is not None:
            body.append(line)
    if body:
        _drop_footer(body)

    found: dict[int, list[str]] = {}
    for (number, _), lines in sorted(bodies.items()):
        if joined := _unwrap(lines):
            found.setdefault(number, []).append(joined)
    return {number: "\n".join(parts) for number, parts in found.items()}


def _number(numeral: str, row: int) -> int:
    try:
        return int(numeral if numeral.isdecimal() else cn2an.cn2an(numeral, "normal"))
    except ValueError as error:
        raise NeurJudgeError(
            f"Line {row} of the statute has the article number {numeral}. Write it as in 第二百六十四条."
        ) from error


def _drop_footer(lines: list[str]) -> None:
    """No heading closes the last article, so a web page's footer would trail its last sentence."""
    ends = [index for index, line in enumerate(lines) if line.endswith("。")]
    if ends:
        del lines[ends[-1] + 1 :]


def _unwrap(lines: list[str]) -> str:
    """Rejoin the lines that a PDF or an editor broke mid-sentence."""
    return "".join(line + "\n" * line.endswith(_PARAGRAPH_ENDS) for line in lines).strip()
