import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.datasets import load
from benchmarks.hostile_texts import HOSTILE, of_length
from nbstream.core import unicode
from nbstream.core.settings import Settings
from nbstream.model.offline import train
from nbstream.model.tally import Tally
from nbstream.readers import word_lists
from nbstream.text.characters import decode, normalise, tagged_characters
from nbstream.text.fingerprint import copy_fields, fingerprints
from nbstream.text.tokens import Tokeniser
from tests.support import (
    reference_counts,
)

PLAIN = Tokeniser(Settings())


def words(text, **settings):
    return Tokeniser(Settings(**settings)).words([text])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (" \t\x00\ufeff", []),
        ("I do NOT like it!!", ["i", "do", "not", "like", "it", "!", "!"]),
        ("Tom &amp; Jerry &lt;3 &#x1F60D;", ["tom", "&", "jerry", "<", "3", "😍"]),
        ("a&copy=1 &amp;amp;", ["a", "&", "copy", "=", "1", "&", "amp", ";"]),
        ("ＦＵＬＬ ｗｉｄｔｈ…", ["full", "width", ".", ".", "."]),
        ("fr\u200bee mo\u00adney", ["free", "money"]),
        ("😡😍❤️", ["😡", "😍", "❤"]),
        ("यह फ़िल्म अच्छी है", unicodedata.normalize("NFKC", "यह फ़िल्म अच्छी है").split()),
        ("我喜欢iPhone12和café", ["我", "喜欢", "iphone12", "和", "café"]),
        ("不好 好", ["不好", "好"]),
        ("すごい", ["すご", "ごい"]),
        ("ดีมาก", ["ดีม", "มา", "าก"]),
        ("정말 좋다", ["정말", "좋다"]),
        (
            "ಕನ್ನಡ\u0cf3 \U00011f04\U00011f05",
            ["ಕನ್ನಡ\u0cf3", "\U00011f04\U00011f05"],
        ),  # New in Unicode 15.
        (
            "\U00010d50 \ua7cb",
            ["\U00010d50", "\ua7cb"],
        ),  # These capitals came after the case folding.
        ("ΟΔΌΣ İ ǅ ﬁ ﷺ", ["οδόσ", "i", "dž", "fi", "\ufffd"]),
        ("小明硕士毕业于中国科学院计算所", ["小明", "硕士", "毕业", "于", "中国科学院", "计算所"]),
        ("他来到了网易杭研大厦", ["他", "来到", "了", "网易", "杭研", "大厦"]),
        ("لا أحب هذا", ["لا", "أحب", "هذا"]),
        ("q" + "\u0316" * 500 + "x", ["q" + "\u0316" * 30 + "x"]),
        ("怎么 乾隆 這裡 後來 怎麼", ["怎么", "乾隆", "这里", "后来", "怎么"]),
        ("SIKICI sıkıcı İyi", ["sikici", "sikici", "iyi"]),
        (
            "see https://www.BBC.co.uk/news/x?a=1 or bbc.com, ok",
            ["see", "bbc.co.uk", "or", "bbc.com", ",", "ok"],
        ),
        ("f r e e  p.i.l.l.s n\u0336o\u0336w\u0336", ["free", "pills", "now"]),
        ("fr3e c4sh 4ll d4y", ["free", "cash", "all", "day"]),
        ("ch\u0435ap mp3 5G @us3r привет", ["cheap", "mp3", "5g", "@", "us3r", "привет"]),
        ("it's a U.S. thing", ["it", "'", "s", "a", "u", ".", "s", ".", "thing"]),
        ("x" * 500 + " y", ["x" * 100, "y"]),
    ],
)
def test_tokens(text, expected):
    assert words(text) == expected


def test_composed_and_decomposed_forms_agree():
    text = "Giảng viên dạy rất dễ hiểu 좋다 が"
    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


tricky = st.text(
    st.sampled_from("aeİßẞΣς &;#amp\u0301\u0323\u200d\ufe0fｶﾞㅋㅠ가\u11a8ﷺ…好้กำ\0")
    | st.characters(),
    max_size=20,
)


@given(st.lists(tricky, max_size=6))
def test_the_batch_path_normalises_as_the_definition_does(texts):
    chars, starts, ends = tagged_characters(texts)
    for number, text in enumerate(texts):
        blank = ("Zs", "Zl", "Zp", "Cc", "Cs")
        expected = "".join(" " if unicode.category(c) in blank else c for c in normalise(text))
        assert decode(chars[starts[number] : ends[number] - 1]) == expected


@given(st.lists(tricky, max_size=6))
def test_a_text_is_counted_alike_in_any_batch(texts):
    alone = [" ".join(PLAIN.words([text])[0]) for text in texts]
    model = train(Settings(), texts, ["x"] * len(texts))
    expected = reference_counts(((text, "x") for text in alone if text), pairs=True).get("x", {})
    assert model.counts.lookup(list(expected), ["x"]).ravel().tolist() == list(expected.values())
    counted = Tally(Settings(), PLAIN(texts), ["x"] * len(texts)).changes()
    assert len(counted.named.counts) + len(counted.pairs.counts) == len(expected)


def test_segmentation_is_jiebas(data):
    jieba = pytest.importorskip("jieba")
    texts = load("waimai_10k", "test")[0] + load("thucnews_headlines", "test")[0]
    runs = re.findall("[\u4e00-\u9fd5]+", normalise(" ".join(texts)))
    pairs = zip(PLAIN.words(runs), map(jieba.lcut, runs), strict=True)
    differing = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
    # The same words in two orders are equally likely, and rounding breaks the tie.
    assert differing == [(["赞赞赞", "赞赞"], ["赞赞", "赞赞赞"])]


def test_user_dictionary(tmp_path):
    path = tmp_path / "dict.txt"
    path.write_text("云端慢跑 50 n\n凯特琳蓝 nz\nT恤\nC++ 3\n", encoding="utf-8-sig")
    text = "云端慢跑的凯特琳蓝穿T恤写c++ cat恤"
    found = words(text, user_dict=word_lists.user_dict(str(path)))
    assert found == ["云端慢跑", "的", "凯特琳蓝", "穿", "t恤", "写", "c++", "cat", "恤"]
    assert "云端慢跑" not in words(text)


def test_stopwords_and_han_only():
    stopwords = word_lists.stopwords(str(Path(__file__).parents[2] / "examples/stopwords_zh.txt"))
    text = "我的 THE 手机是2020年的，不好"
    assert words(text, stopwords=[*stopwords, "The"]) == ["手机", "2020", "年", ",", "不好"]
    assert words(text, han_only=True) == ["我", "的", "手机", "是", "年", "的", "不好"]


def test_copies_share_a_fingerprint():
    copies = [
        "Great talk today 😍",
        "RT @ann_b: GREAT talk, today!! 😍 https://t.co/x1?a=b",
        "great talk today 😍 www.a.b",
    ]
    others = ["Great talk today 😡", "Today great talk 😍", "Great art talk today 😍"]
    prints = fingerprints(PLAIN(copies + others)).tolist()
    assert len(set(prints[:3])) == 1
    assert len(set(prints)) == 4


def test_fingerprints_are_those_that_stored_models_hold():
    texts = ["Great talk today 😍", "我爱北京", "ดีมาก"]
    assert copy_fields(fingerprints(PLAIN(texts))) == [
        "3db199e72d006525",
        "225be2d0cf5e4315",
        "202e0cf4f0069cf5",
    ]


def test_no_module_uses_the_interpreters_unicode_tables():
    package = Path(unicode.__file__).parents[1]
    for path in [
        *package.glob("text/*.py"),
        package / "core/labels.py",
        package / "core/unicode.py",
    ]:
        assert not re.search(
            r"import unicodedata\b|\.casefold\(|\.is(alpha|alnum|digit)\(|\\[wWb]\b",
            path.read_text(),
        ), path


@pytest.mark.parametrize("name", HOSTILE)
def test_the_work_that_a_text_makes_is_bounded_by_its_length(name):
    """The steps that could take more than linear time are given nothing long. Times are in a benchmark."""
    text = of_length(HOSTILE[name], 20_000)
    normal = normalise(text)
    assert len(normal) <= 4 * len(text)
    marks = "".join("m" if unicodedata.combining(char) else " " for char in normal)
    assert max(map(len, marks.split()), default=0) <= 60
    assert Tally(Settings(), PLAIN([text]), ["x"]).labels["x"].words <= 4 * len(text)
