import re

import pytest

from neurjudge.errors import NeurJudgeError
from neurjudge.law.statute import parse_statute, read_statute

# An invented law in the statute's layout.
LAW = """示例法
目录
第一编 总则
附件一
第一编 总则
第一章 通则
第一条 本法用来检验读取程序，没有任何效力。
第二章 果园
第一节 采摘
第一百零二条 摘取他人果实，有下列情形之一的，责令归还：
（一）翻越围墙的；
（二）夜间进入的。
第一百零二条之一 摇落果实的，依照本法第一百零二条的规定处理。
附　则
第一百一十条 本法自果实成熟之日起施行。
"""
ARTICLES = {
    1: "本法用来检验读取程序，没有任何效力。",
    102: "摘取他人果实，有下列情形之一的，责令归还：\n（一）翻越围墙的；\n（二）夜间进入的。\n"
    "摇落果实的，依照本法第一百零二条的规定处理。",
    110: "本法自果实成熟之日起施行。",
}
START = r"(?m)^(第\w+?条(?:之一)?) "
LAYOUTS = {
    "plain": LAW,
    "windows": "\ufeff" + LAW.replace("\n", " \r\n\r\n"),
    "indented": re.sub(START, "\u3000\u3000\\1\u3000", LAW),
    "no space": re.sub(START, r"\1", LAW),
    "bold": re.sub(START, r"- **\1** ", LAW),
    "articles as headings": re.sub(START, "#### \\1\n\n", LAW),
    "other headings": LAW.replace("第二章 果园", "## 果园\n编者说明。\n---\n<!-- 注\n释 -->"),
    "digits": LAW.replace("\n第一百零二条", "\n第102条").replace("第一百一十条", "第１１０条"),
    "wrapped": LAW.replace("依照本法", "依照本法\n\n- 2 -\n\f"),
    "link": LAW.replace("本法第一百零二条", "本法[第一百零二条](#a102)"),
    "contents": "第一条 目的……………1\n- [第一百零二条](#a102)\n" + LAW,
    "footnotes": LAW.replace("效力。", "效力①。\n① 编者所加。").replace("施行。", "施行。[^1]\n[^1]: 秋季。"),
    "annex": LAW + "附件一： 已经废止的规定。\n第一条 旧的条文。\n",
    "footer": LAW + "打印本页\n版权所有 示例网\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_articles(layout):
    assert parse_statute(LAYOUTS[layout]) == ARTICLES


def test_a_wrapped_reference_to_a_sub_article_starts_nothing():
    assert parse_statute("第一条 依照\n第二条之一的规定处理。") == {1: "依照第二条之一的规定处理。"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_encodings(tmp_path, encoding):
    path = tmp_path / "law.txt"
    path.write_text(LAW, encoding=encoding)
    assert read_statute(str(path)) == ARTICLES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read the statute"),
        (b"", "holds no articles"),
        ("第一章 通则\n只有标题。".encode(), "holds no articles"),
        (bytes(range(256)) * 8, "holds no articles"),
        ((LAW + LAW.replace("附件一\n", "")).encode(), "Line 21 of the statute repeats 第一条"),
        ("第百百条 笔误。".encode(), "Line 1 of the statute has the article number 百百"),
    ],
    ids=["missing", "empty", "headings", "binary", "twice", "numeral"],
)
def test_bad_files_get_one_line(tmp_path, content, message):
    path = tmp_path / "law.txt"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(NeurJudgeError, match=message) as caught:
        read_statute(path)
    assert "\n" not in str(caught.value)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(NeurJudgeError, match="Give the path of a text or Markdown file"):
        read_statute(tmp_path)


@pytest.mark.parametrize("name", ["criminal_law_2015.txt", "criminal_law_2023.md"])
def test_real_statutes(real_data, name):
    found = read_statute(real_data / "law" / name)
    assert list(found) == list(range(1, 453))
    assert "醉酒" in found[133]
    assert len(found[452].splitlines()) == 3
    for number, text in found.items():
        assert not re.search(r"[#*<①a-zA-Z ]|^第.{1,3}[编章节]|^附[则件]", text, re.MULTILINE), number
        assert text.endswith("。") or number == 199, number


def test_a_real_statute_survives_wrapping(real_data):
    text = (real_data / "law" / "criminal_law_2023.md").read_text(encoding="utf-8")
    wrapped = re.sub(r"(?m)([^\n#]{28})(?=.)", "\\1\n", text[text.index("## 第一编") : text.index("①")])
    expected = {number: body.replace("\n", "") for number, body in parse_statute(text).items()}
    assert {number: body.replace("\n", "") for number, body in parse_statute(wrapped).items()} == expected
