import gzip
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbstream.client import spool
from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import Row
from nbstream.readers import dialects
from nbstream.readers.inputs import Inputs
from nbstream.readers.options import Options

ROWS = [("Très bon café, vraiment", "good"), ("It said “no”; I left", "bad")]
CSV = 'text,label\n"Très bon café, vraiment",good\nIt said “no”; I left,bad\n'
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", fields=("text", "label"), **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        found = Inputs([str(tmp_path / name)], Options(**options))
        return [
            f"{row.position}: {row.reason}"
            if isinstance(row, Failure)
            else tuple(getattr(row, f) for f in fields)
            for row in found
        ]

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(
            ("in.csv", CSV.encode(encoding))
            for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
        ),
        ("in.csv", CSV.replace("\n", "\r\n")),
        ("in.csv", CSV.replace("\n", "\r")),
        ("in.csv", "Customer reviews\nExported on Monday,,\n\n" + CSV + ",\n\n"),
        ("in.csv", CSV.replace("text,label", " TWEET , Sentiment ")),
        ("in.csv", CSV.replace("\nIt", "\n\ufefftext,label\nIt")),
        (
            "in.csv",
            'sep=;\nLabel;Review Text\ngood;Très bon café, vraiment\nbad;"It said “no”; I left"',
        ),
        (
            "in.txt",
            "id|content|class\n1|Très bon café, vraiment|good\n2|It said “no”; I left|bad\n",
        ),
        ("in.tsv", "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS)),
        ("in", "".join(f"{label}\t{text}\n\n" for text, label in ROWS)),
        ("in.csv.gz", gzip.compress(CSV.encode())),
        ("in.jsonl", "\n".join(map(json.dumps, OBJECTS))),
        (
            "in.txt",
            "\n".join(
                json.dumps({"Tweet": t, "Category": [x], "score": float("nan")}) for t, x in ROWS
            ),
        ),
        ("in.json", json.dumps(OBJECTS)),
        ("in.json", json.dumps({"items": OBJECTS}, indent=2).encode("utf-16")),
    ],
)
def test_files_as_people_save_them(read, name, content):
    assert read(content, name) == ROWS


def test_encodings(read):
    assert read("label,text\n体育,湖人队今天赢了比赛\n".encode("gb18030")) == [
        ("湖人队今天赢了比赛", "体育")
    ]
    assert read(b"text,label\n" + b"plain words,a\n" * 40_000 + b"caf\xe9 cr\xe8me,b\n")[-1] == (
        "café crème",
        "b",
    )
    said = []
    assert read(CSV.encode() + b"stray \x92 byte,bad\n", say=said.append) == [
        *ROWS,
        ("stray \ufffd byte", "bad"),
    ]
    assert "replaced 1 undecodable" in said[-1]
    assert read("text,label\nхорошо,a\n".encode("cp1251"), encoding="cp1251") == [("хорошо", "a")]


def test_a_bad_row_costs_only_its_line(read):
    found = read('text,label\na,x\n"never closed,x\n"two\nlines",y\ntoo,many,cells\nshort\nb,y\n')
    assert [row if isinstance(row, tuple) else row[:2] for row in found] == [
        ("a", "x"),
        "3:",
        ("two\nlines", "y"),
        "6:",
        "7:",
        ("b", "y"),
    ]
    assert read('text\tlabel\n"so" good\tx\n"open\ty\n', "in.tsv") == [
        ('"so" good', "x"),
        ('"open', "y"),
    ]
    found = read('{"text": "a", "label": 0}\n{"text": \n{"label": "x"}\n', "in.jsonl")
    assert found[0] == ("a", "0")
    assert found[1].startswith("2: not valid JSON")
    assert found[2].startswith("3: the row needs")


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "in.csv",
            "note,verdict\na,b\n",
            {},
            "no text column among 'note', 'verdict'; name one with --text-field",
        ),
        (
            "in.csv",
            CSV,
            {"label_field": "mood"},
            "no column 'mood' for --label-field; the columns are 'text', 'label'",
        ),
        (
            "in.csv",
            "text,sentiment,category\na,b,c\n",
            {},
            "any of the columns 'sentiment', 'category'",
        ),
        ("in.tsv", "".join(f"long text {n}\tx\n" for n in range(9)), {}, "by number"),
        ("in.tsv", "label\tstars\na\t1\n", {}, "no text column among 'label', 'stars'"),
        (
            "in.jsonl",
            '{"note": "a", "label": "b"}\n' * 50,
            {},
            "no text field among 'note', 'label'",
        ),
        ("in.jsonl", '{"text": "a", "mood": "b"}\n', {}, "no row has a label.*'text', 'mood'"),
        ("in.json", '[{"text": "a", "label": "b"}, ', {}, "cut off"),
        ("in.gz", gzip.compress(CSV.encode())[:-9], {}, "damaged"),
        ("in.csv", bytes(range(256)) * 9, {}, "not text"),
        ("in.txt", "x\t" + "y" * 9_000_000, {}, "line 1 is over"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_ambiguous_or_wrong_is_named(read, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, name, **options)


def test_ids_columns_and_paths(read):
    everything = {"fields": ("id", "text", "meta")}
    table = "id,text,label,user\n7,a,x,ann\n8,,y,bob\n"
    assert read(table, **everything)[0] == (None, "a", None)
    assert read(table, id_field="id", keep=("user",), **everything) == [
        ("7", "a", {"user": "ann"}),
        ("8", "", {"user": "bob"}),
    ]
    nested = '{"post": {"id": 9007199254740993, "body": "a"}, "tags": ["x"]}'
    paths = {"text_field": "post.body", "id_field": "post.id", "label_field": "tags.0"}
    assert read(nested, "in.jsonl", **paths, **everything) == [("9007199254740993", "a", None)]
    assert read("x,a\ny,b\n", text_field="2", label_field="1") == [("a", "x"), ("b", "y")]
    doccano = '{"id": 1, "text": "a", "label": ["x"], "Comments": []}\n{"id": 2, "text": "b", "label": []}'
    assert read(doccano, "in.jsonl", ("id", "label")) == [("1", "x"), ("2", None)]


@pytest.mark.parametrize(
    "lines",
    [
        ["Thanks, great review", "text", "[link] a, b"],
        ["nice comment", "review"],
        ["a", "one, text, two"],
    ],
)
def test_plain_lines_are_not_taken_for_a_table(read, lines):
    assert read("\n".join(lines), "in.txt", ("text",), labels="ignored") == [
        (line,) for line in lines
    ]


def test_a_workbook(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("Data")
    for cells in (
        ["Survey"],
        [],
        ["ID", "Review", "Class"],
        [1, "Fine", 1],
        [],
        [2, 2024, 0],
        [1e17, "x", 1],
    ):
        sheet.append(cells)
    book.save(tmp_path / "book.xlsx")
    found = read(
        (tmp_path / "book.xlsx").read_bytes(), "in.xlsx", ("id", "text", "label"), id_field="id"
    )
    assert found[:2] == [("1", "Fine", "1"), ("2", "2024", "0")]
    assert found[2].startswith("7: the id 1e+17 is a rounded number")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="--sheet"):
        read((tmp_path / "book.xlsx").read_bytes(), "in.xlsx")


def test_a_folder_per_label(tmp_path):
    for name, content in (
        ("spam/a.txt", b"caf\xe9 gratis\r\n"),
        ("ham/deep/b", b"hi"),
        ("ham/.DS_Store", b"\0"),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert [(row.text, row.label) for row in Inputs([str(tmp_path)], Options())] == [
        ("hi", "ham"),
        ("café gratis", "spam"),
    ]


POST = "app.bsky.feed.post"
STATUS = {
    "uri": "u1",
    "content": '<p>Hi <a href="#">@<span>ann</span></a></p><p>1 &lt; 2<br>ok</p>',
}


@pytest.mark.parametrize(
    ("feed", "events", "expected"),
    [
        (
            "x",
            [
                {"data": {"id": "1", "text": "cut…", "note_tweet": {"text": "whole"}}},
                {"data": [{"id": "2", "text": "listed"}]},
                {
                    "id": 3.0,
                    "id_str": "3",
                    "text": "RT cut",
                    "retweeted_status": {"extended_tweet": {"full_text": "long"}},
                },
                {"delete": {"status": {"id_str": "1"}}},
            ],
            [("1", "whole"), ("2", "listed"), ("3", "long"), ("1", None)],
        ),
        (
            "bluesky",
            [
                {"did": "d", "commit": {"collection": POST, "rkey": "1", "record": {"text": "a"}}},
                {"payload": {"did": "d", "collection": POST, "rkey": "2", "record": {"text": "b"}}},
                {"did": "d", "commit": {"collection": POST, "rkey": "1", "operation": "delete"}},
                {"did": "d", "kind": "identity"},
            ],
            [(f"at://d/{POST}/1", "a"), (f"at://d/{POST}/2", "b"), (f"at://d/{POST}/1", None)],
        ),
        (
            "mastodon",
            [
                STATUS,
                {"uri": "u2", "content": "", "reblog": STATUS},
                {"event": "update", "payload": json.dumps(STATUS)},
                {"event": "delete", "payload": "9"},
            ],
            [(uri, "Hi @ann\n1 < 2\nok") for uri in ("u1", "u2", "u1")],
        ),
    ],
)
def test_feeds(read, feed, events, expected):
    for prefix in ("", ":thump\nevent: update\ndata: "):
        lines = "".join(f"{prefix}{json.dumps(event)}\n" for event in events)
        assert read(lines, "in", ("id", "text"), format=feed, labels="optional") == expected


def test_the_spool_interleaves_on_disk_and_keeps_each_ids_order(monkeypatch):
    monkeypatch.setattr(spool, "_RUN_BYTES", 50_000)
    rows = [
        Row("learn", "text", "early" if n < 1000 else "late", str(n // 4), position=n)
        for n in range(2000)
    ]
    mixed = list(spool.Spool(rows, spool.scattered))
    assert sorted(mixed, key=lambda row: int(row.id)) == rows
    assert 50 < sum(row.label == "late" for row in mixed[:200]) < 150


@pytest.mark.parametrize("header", ["", "id,text,label\n"])
def test_a_columns_number_is_never_matched_against_a_cell(read, header):
    found = read(header + "1,good,3\n2,bad,2\n3,fine,3\n", text_field="2", label_field="3")
    assert found == [("good", "3"), ("bad", "2"), ("fine", "3")]


@pytest.mark.parametrize(
    "content", ["Wow loved this place\tpos\nNot tasty at all\tneg\n", "nice\t1\npoor\t0\n"]
)
def test_text_tab_label_is_not_read_backwards(read, content):
    with pytest.raises(InputError, match="by number"):
        read(content, "in.tsv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("這家餐廳的服務態度非常好，下次還會再來", "big5"),
        ("Очень хороший товар, всем советую", "cp1251"),
        ("好", "gb18030"),
        ("café", "cp1252"),
    ],
)
def test_older_encodings_are_told_apart(read, text, encoding):
    assert read(f'text,label\n"{text}",a\n'.encode(encoding)) == [(text, "a")]


@given(
    st.lists(st.text('ab,"', max_size=6).map("{}\n".format), max_size=12),
    st.integers(1, 5),
    st.sampled_from(",\t"),
)
def test_cells_do_not_depend_on_how_the_lines_were_read(lines, size, separator):
    dialect = dialects.Dialect(separator)
    blocks = [lines[first : first + size] for first in range(0, len(lines), size)]
    assert list(dialects.split(blocks, dialect)) == list(dialects.split([lines], dialect))


usual = st.sampled_from(["a", "b c", "1.0"])
cell = usual | usual | st.sampled_from(["", " ", "text", "x" * 201, 'a"', None, 7, ["a", "b"]])


@given(
    names=st.sampled_from(
        [["text"], ["label", "text"], ["id", "Tweet", "class", "n"], ["text", "meta", "label"]]
    ),
    table=st.lists(st.lists(cell, min_size=4, max_size=4), max_size=8),
    labels=st.sampled_from(["required", "optional", "ignored"]),
    id_field=st.sampled_from([None, "id"]),
    suffix=st.sampled_from(["csv", "jsonl"]),
)
@settings(max_examples=400)
def test_rows_made_many_at_a_time_are_those_made_singly(
    read, monkeypatch, names, table, labels, id_field, suffix
):
    if suffix == "csv":
        lines = [",".join(map(str, row[: len(names)])) for row in [names, *table]]
    else:
        lines = [json.dumps(dict(zip(names, row, strict=False))) for row in table]
    monkeypatch.setattr("nbstream.readers.parts._AT_ONCE", 2)

    def outcome(**options):
        fields = ("text", "label", "id", "meta", "position", "source")
        try:
            return read(
                "\n".join(lines),
                f"in.{suffix}",
                fields,
                labels=labels,
                id_field=id_field,
                **options,
            )
        except InputError as error:
            return str(error)

    assert outcome() == outcome(with_records=True)  # which goes singly


def test_the_totals_under_label_columns_are_no_text(read):
    said = []
    table = "text,a,b\ntotal,1,0\nhi,1,1\nTotal,2,1\n"
    assert read(table, label_field="a,b", say=said.append) == [("total", "\ta"), ("hi", "\ta\tb")]
    assert said[-1].endswith("skipped 1 line with totals")
