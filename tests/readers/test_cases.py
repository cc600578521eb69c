"""Files that were once misread or refused. Those in `fixtures/cases` are model-written."""

import csv
import io
import json
import re
import shlex
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbstream.core.errors import Failure, InputError
from nbstream.readers.inputs import Inputs
from nbstream.readers.options import FORMATS, Options
from tests.support import FIXTURES, PHONES, drained, holds, raw, stored_ledger

CASES = FIXTURES / "cases"
KETTLES = [
    ("The kettle boils fast", "good"),
    ("The lid cracked in a week", "bad"),
    ("Nice sturdy handle", "good"),
    ("It leaks on the counter", "bad"),
]
SHORT = [
    ("Boils fast", "good"),
    ("Lid cracked", "bad"),
    ("Nice handle", "good"),
    ("It leaks", "bad"),
]
SPILLED = [
    ("See you at the café", "ham"),
    ("Claim your £50 prize today", "spam"),
    ("Running late, sorry", "ham"),
    ("Cheap loans now", "spam"),
]


def rows_of(*paths, fields=("text", "label"), **options):
    rows = Inputs([str(CASES / path) for path in paths], Options(**options))
    return [
        row if isinstance(row, Failure) else tuple(getattr(row, f) for f in fields) for row in rows
    ]


def by_number(text, label):
    return {"text_field": str(text), "label_field": str(label)}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "stray-quote.tsv",
            {},
            [
                ('"Best kettle I have owned', "good"),
                ("The lid cracked", "bad"),
                ("Nice handle", "good"),
                ('The cord is only 12"', "bad"),
                ("Quiet too", "good"),
            ],
        ),
        ("rows-above-header.csv", {}, KETTLES),
        ("spill.csv", {"text_field": "v2", "label_field": "v1"}, SPILLED),
        ("spill.csv", by_number(2, 1), SPILLED),
        ("quote-all.txt", {}, KETTLES),
        (
            "single-quotes.csv",
            by_number(2, 1),
            [
                ('Das Team gewinnt; der Trainer lobt die "Jungen"', "Sport"),
                ("Ein neuer Browser erscheint", "Web"),
                ('Die App "Karte" ist da', "Web"),
                ("Das Rennen wurde abgesagt", "Sport"),
            ],
        ),
        ("bare-cr.csv", {}, [("Boils fast\nand quietly", "good"), ("The lid cracked", "bad")]),
        ("swapped.txt", by_number(1, 2), SHORT),
        (
            "count-column.csv",
            {"text_field": "post"},
            [("Boils fast", "good"), ("It leaks", "bad"), ("Nice", "good")],
        ),
        (
            "scores.csv",
            {"label_field": "score", "label_threshold": 0.5},
            [("What a fool", "1"), ("Nice day", "0"), ("You again", "1"), ("Go away", "1")],
        ),
        ("fasttext.txt", {}, [(text.lower(), label) for text, label in KETTLES]),
        (
            "pos.txt",
            {"label": "good"},
            [("Boils fast", "good"), ("Nice handle, too", "good"), ("Quiet", "good")],
        ),
        (
            "split_text.txt",
            {"labels_file": str(CASES / "split_labels.txt")},
            [("Boils fast", "1"), ("It leaks", "0"), ("Quiet", "1")],
        ),
        ("reviews.parquet", {}, [("The kettle boils fast, and quietly", "good"), *KETTLES[1:]]),
        *(
            (
                "toutiao.txt",
                by_number(4, 3) | more,
                [
                    ("秋天适合喝的三种汤", "news_food"),
                    ("主队加时赛险胜，球迷欢呼", "news_sports"),
                    ("家常豆腐的做法", "news_food"),
                ],
            )
            for more in ({}, {"delimiter": "_!_"})
        ),
        (
            "unquoted-last.txt",
            by_number(3, 2),
            [("水壶很好用", "1"), ("盖子裂了,还漏水", "0"), ("把手结实", "1")],
        ),
        (
            "claim.jsonl",
            {"text_field": "claim"},
            [("Water boils when heated", "true"), ("Kettles run on sand", "false")],
        ),
        (
            "tweets.js",
            {"labels": "ignored"},
            [("New kettle, very happy", None), ("The lid cracked", None)],
        ),
        ("label-studio-two.csv", {}, [("so so phone", "Corrected")]),
        ("label-studio-two.min.json", {}, [("so so phone", "Corrected")]),
        (
            "mastodon-warning.jsonl",
            {"format": "mastodon", "labels": "optional"},
            [("Buy cheap pills", None)],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_case_is_read_rightly(name, options, expected):
    assert rows_of(name, **options) == expected


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("label-text.csv", {}, "--text-field"),
        ("count-column.csv", {}, "--text-field"),
        ("swapped.txt", {}, "by number"),
        ("scores.csv", {"label_field": "score"}, "scores.*--label-threshold"),
        (
            "claim.jsonl",
            {},
            "no text field among 'id', 'label', 'claim'; name one with --text-field",
        ),
        ("pos.txt", {}, "--label"),
        ("split_text.txt", {}, "--labels-file"),
        ("neg.txt", {"labels_file": str(CASES / "fasttext.txt")}, "ends after 3 rows"),
        ("ids-a.jsonl ids-b.jsonl", {}, "row numbers.*--id-field none"),
        *(
            (f"multi-{kind}", {}, "several labels.*--label-separator")
            for kind in ("comma.tsv", "hash.csv")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_case_is_refused_with_its_cause(names, options, message):
    with pytest.raises(InputError, match=message):
        rows_of(*names.split(), **options)


@pytest.mark.parametrize(
    ("kind", "separator"), [("choices.csv", None), ("list.csv", None), ("hash.csv", "#")]
)
def test_a_case_has_several_labels_a_text(kind, separator):
    labels = [label for _, label in rows_of(f"multi-{kind}", label_separator=separator)]
    assert labels[:3] == ["\tdamage\tdelivery", "\tdelivery", "\tdamage"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("review_text,class\n" + "positive,1\nnegative,0\n" * 3, "only 2 names"),
        ("my_comment,label\n12,a\n3,b\n", "all numbers"),
    ],
)
def test_a_guessed_column_that_holds_no_texts_is_refused_unless_it_is_meant(
    tmp_path, content, message
):
    (tmp_path / "in.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path / "in.csv")
    assert len(rows_of(tmp_path / "in.csv", as_is=True)) == content.count("\n") - 1


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.glob("enc-*")))
def test_an_encoding_is_guessed_and_said(name):
    said, content = [], (CASES / name).read_bytes().decode(name.removesuffix(".csv").split("-")[2])
    assert (
        rows_of(name, say=said.append)
        == [tuple(row) for row in csv.reader(io.StringIO(content))][1:]
    )
    assert "encoding" in said[0]


def test_only_marks_of_a_missing_value_are_no_label():
    assert [label for _, label in rows_of("na.csv")] == [
        "good",
        "bad",
        "NA",
        None,
        "None",
        None,
        None,
        None,
        "good",
        "bad",
        None,
    ]


def test_stray_quotes_and_returns_in_a_csv_merge_no_rows(tmp_path):
    lines = [
        '"Best,good',
        "Cracked,bad",
        'Only 12",good',
        '"Hi, there\nThanks, bye",bad',
        "Fine,good\rPoor,bad",
        "Nice,good",
    ]
    (tmp_path / "in.csv").write_bytes("\n".join(["text,label", *lines, "Last,bad"]).encode())
    assert [text for text, _ in rows_of(tmp_path / "in.csv")] == [
        '"Best',
        "Cracked",
        'Only 12"',
        "Hi, there\nThanks, bye",
        "Fine",
        "Poor",
        "Nice",
        "Last",
    ]


def test_lines_that_are_no_rows_are_counted(tmp_path):
    (tmp_path / "in.csv").write_text(
        "Reviews\nExported,Monday\ntext,label\na b,x\ntext,label\nc d,y\n"
    )
    said = []
    assert len(rows_of(tmp_path / "in.csv", say=said.append)) == 2
    assert [line.split(": ")[1] for line in said[1:]] == [
        "skipped 2 lines above the header",
        "skipped 1 line with the header again",
    ]


def test_zip_files(tmp_path):
    def zipped(**files):
        with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name.replace("__", "/").replace("_dot_", "."), content)
        return tmp_path / "in.zip"

    table = (CASES / "rows-above-header.csv").read_text()
    lines = (CASES / "quote-all.txt").read_text()
    assert rows_of(zipped(set__a_dot_csv=table, set__b=lines, set__README="About")) == KETTLES * 2
    assert rows_of(zipped(all__good__1="Boils fast", all__bad__1="Lid cracked")) == SHORT[1::-1]
    archive = zipped(
        data__tweets_dot_js=(CASES / "tweets.js").read_text(), data__like_dot_js="x", a_dot_html="y"
    )
    assert rows_of(archive, labels="ignored", fields=["id"]) == [("11",), ("12",)]


def test_a_folders_encoding_is_guessed_from_all_its_files(tmp_path):
    texts, said = [text for text, _ in rows_of("enc-ru-koi8_r.csv")], []
    (tmp_path / "good").mkdir()
    for number, text in enumerate(texts):
        (tmp_path / f"good/{number:03}").write_bytes(text.encode("koi8_r"))
    assert [text for text, _ in rows_of(tmp_path, say=said.append)] == texts
    assert said[-1].endswith("encoding koi8-r")


def test_x_posts_come_whole_with_their_fields(tmp_path):
    texts = rows_of(
        "x-long-posts.jsonl", format="x", labels="optional", keep=("id",), fields=("text", "meta")
    )
    assert [(text.endswith("the whole rest"), meta) for text, meta in texts] == [
        (True, {"id": n}) for n in "123"
    ]
    with pytest.raises(InputError, match="no row has the field 'created_at' for --keep"):
        rows_of("x-long-posts.jsonl", format="x", labels="optional", keep=("created_at",))
    (tmp_path / "error").write_text(
        '{"title": "Unauthorized", "type": "about:blank", "status": 401}'
    )
    with pytest.raises(InputError, match="X sent an error: Unauthorized"):
        rows_of(tmp_path / "error", format="x", labels="optional")


TOOT = json.dumps(
    {"id": "9", "uri": "https://other.example/1", "content": "a post that is then deleted"}
)
TWEET = '{"data": {"id": "1", "text": "a post that is then deleted"}}\n'


@pytest.mark.parametrize("command", ["push", "classify"])
@pytest.mark.parametrize(
    ("feed", "post", "deletion"),
    [
        ("bluesky", *(CASES / "bluesky-delete.jsonl").read_text().splitlines(keepends=True)),
        (
            "mastodon",
            f"event: update\ndata: {TOOT}\n\n",
            "event: filters_changed\ndata: undefined\n\nevent: delete\ndata: 9\n\n",
        ),
        ("x", TWEET, '{"data": {"delete": {"tweet": {"id": "1", "author_id": "2"}}}}\n'),
    ],
    ids=["bluesky", "mastodon", "x"],
)
def test_a_deleted_post_is_forgotten(nb, cli, command, feed, post, deletion):
    nb.learn(*PHONES)
    cli(command, "-", "--format", feed, stdin=post)
    assert len(drained(nb).review()) == 1
    cli(command, "-", "--format", feed, stdin=deletion + post + deletion)
    assert (drained(nb).review(), holds(raw(nb), "then deleted"), nb.failed()) == ([], [], [])


def test_ids_that_restart_in_a_later_command_are_refused_and_the_advice_works(nb, cli):
    cli("learn", CASES / "ids-a.jsonl")
    cli("learn", CASES / "ids-a.jsonl")
    advice = re.findall(r"--id-field \w+", cli("learn", CASES / "ids-b.jsonl", code=1).stderr)
    reports = [cli.json("learn", CASES / "ids-b.jsonl", *shlex.split(option)) for option in advice]
    assert [(report["learned"], report["replaced"]) for report in reports] == [(2, 0), (0, 2)]


def test_forgetting_by_a_list_of_ids_or_by_text(nb, cli, tmp_path):
    nb.learn([f"text {number}" for number in range(9)], ["x"] * 9, range(9))
    (tmp_path / "ids.csv").write_text("id,reason\n2,asked\n3,asked\n")
    (tmp_path / "ids.jsonl").write_text('{"id": 4}\n')
    assert cli.json("forget", "-", stdin="0\r\n1\r\n")["forgotten"] == 2
    assert (
        cli.json("forget", tmp_path / "ids.csv", tmp_path / "ids.jsonl", "-t", "text 5")[
            "forgotten"
        ]
        == 4
    )
    assert stored_ledger(nb).keys() == {"6", "7", "8"}


def test_pushing_only_to_classify_and_probabilities_in_a_spreadsheet(nb, cli, tmp_path):
    nb.learn(*PHONES)
    assert cli.json("push", CASES / "quote-all.txt", "--classify-only")["classify"] == 4
    cli("classify", CASES / "pos.txt", "-o", tmp_path / "out.csv", "--probabilities")
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table.probability_good + table.probability_bad).tolist() == pytest.approx(
        [1] * 3, abs=1e-3
    )


def test_pandas_keeps_its_index_and_its_times(nb):
    nb.learn(*PHONES)
    texts = pd.Series(["x", "love it", "hate it"], index=["a", "b", "c"]).iloc[1:]
    out = nb.classify(texts)
    assert pd.DataFrame(out).label.to_dict() == {"b": "good", "c": "bad"}
    assert "name" not in pd.DataFrame(out)
    assert out[0] == nb.classify(["love it"])[0]
    nb.push(
        [
            {
                "text": "a",
                "meta": {"at": pd.Timestamp("2027-01-02"), "n": pd.Series([1])[0], "none": pd.NaT},
            }
        ]
    )
    assert next(nb.results()).meta == {"at": "2027-01-02T00:00:00", "n": 1, "none": None}


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("sxsw.csv", "tweet_text", "is_there_an_emotion_directed_at_a_brand_or_product"),
        ("youtube_comments.csv", "CONTENT", "CLASS"),
        ("airline_tweets.csv", "text", "airline_sentiment"),
        ("cold.csv", "TEXT", "label"),
        *((name, None, None) for name in ("cnews.txt", "cnews_3class.txt", "SMSSpamCollection")),
    ],
)
def test_real_files_give_the_rows_of_an_independent_reading(data, name, text, label):
    path, said = data / "files" / name, []
    found = rows_of(path, label_field=label if name == "sxsw.csv" else None, say=said.append)
    encoding = said[0].split()[-1] if "encoding" in said[0] else "utf-8"
    assert not re.search("[а-я]", "".join(text for text, _ in found) * (name == "sxsw.csv"))
    if text:
        table = pd.read_csv(
            path,
            dtype=str,
            keep_default_na=False,
            encoding=encoding,
            encoding_errors="replace",
        )
        expected = [
            (re.sub("\r\n?", "\n", a), b) for a, b in zip(table[text], table[label], strict=True)
        ]
    else:
        expected = [
            tuple(line.split("\t", 1)[::-1]) for line in path.read_text().split("\n") if line
        ]
    assert found == expected


pieces = st.sampled_from(
    [
        *"\"',;\t|\r\n\n\n{}[]:\\ \0é",
        "text",
        "label",
        "id",
        "1",
        "__label__",
        "data: ",
        "NaN",
        "_!_",
        '"text"',
    ]
)


@settings(max_examples=1500)
@given(
    st.lists(pieces, max_size=25).map("".join),
    st.sampled_from(["in", "in.csv", "in.json"]),
    st.sampled_from(
        [{}, {}, by_number(2, 1), {"label": "x"}, *({"format": name} for name in FORMATS)]
    ),
    st.sampled_from(["required", "optional", "ignored"]),
)
def test_any_input_is_read_or_refused_and_never_crashes(tmp_path, content, name, options, labels):
    (tmp_path / name).write_bytes(content.encode())
    try:
        rows = rows_of(tmp_path / name, labels=labels, **options)
    except InputError:
        return
    assert len(rows) <= len(content)
