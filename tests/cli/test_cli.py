import csv
import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support import (
    PHONES,
    generated,
)

SXSW = [
    "--text-field",
    "tweet_text",
    "--label-field",
    "is_there_an_emotion_directed_at_a_brand_or_product",
]


def on_a_terminal(cli, *arguments):
    ours, theirs = pty.openpty()
    with cli.start(*arguments, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 1 << 16):
                shown += more
    os.close(ours)
    return shown.decode()


def test_brand_tweets(cli, data):
    report = cli.json("learn", data / "files/sxsw.csv", *SXSW)
    assert report == {
        "learned": 9065,
        "relabelled": 7,
        "replaced": 0,
        "duplicates": 20,
        "skipped": 1,
    }
    assert cli.json("classify", "-t", "I love my iphone!!!")["label"] == "Positive emotion"


@pytest.mark.parametrize("order", [list, sorted])
def test_chinese_news_scores_as_it_does_offline(cli, nb, data, tmp_path, order):
    lines = (data / "files/cnews.txt").read_bytes().splitlines(keepends=True)
    (tmp_path / "news.txt").write_bytes(b"".join(order(lines[:800])))
    cli("learn", tmp_path / "news.txt")
    labels, texts = zip(*(line.decode().split("\t", 1) for line in lines[800:]), strict=True)
    offline = sum(map(str.__eq__, labels, nb.classify(texts).labels)) / len(labels)
    holdout = cli.json("stats")["holdout"]
    assert holdout["low"] <= offline <= holdout["high"]


def test_evaluate_touches_no_model(cli, nb, data):
    found = cli.json("evaluate", data / "files/cnews_3class.txt", "--compare")
    assert (found["folds"], len(found["results"]), nb.models()) == (10, 5, [])
    assert found["results"]["nbstream"]["accuracy"] >= 0.98


def test_good_rows_go_through_beside_a_bad_one(cli, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text('text,label\nlove,good\ntoo,many,cells\n"",good\nhate,bad\n')
    done = cli("learn", path, "--json", code=1)
    assert f"{path}, line 3: the row has 3 cells" in done.stderr
    assert json.loads(done.stdout)["learned"] == 2
    predictions = cli.lines("classify", path, code=1)
    assert [row["label"] for row in predictions] == ["good", None, None, "bad"]
    assert "line 3" in predictions[1]["reason"]


def test_a_mistake_in_any_input_learns_nothing(cli, nb, tmp_path):
    (tmp_path / "good.csv").write_text("text,label\na,x\n")
    (tmp_path / "wrong.csv").write_text("note,verdict\na,x\n")
    (tmp_path / "ids.csv").write_text("text,label\n" + "".join(f"a,{n}\n" for n in range(20_000)))
    for second, message in (
        ("missing.csv", "No such file"),
        ("wrong.csv", "--text-field"),
        ("ids.csv", "label column"),
    ):
        said = cli("learn", tmp_path / "good.csv", tmp_path / second, code=1).stderr
        assert message in said
        assert said.count("nbstream: ") == 1
    assert nb.models() == []


@pytest.mark.parametrize(
    "arguments",
    [
        "classify",
        "learn",
        "forget",
        "create --holdout 2",
        "create --alpha nan",
        "create --labels one",
        "stats --model a:b",
        "learn - --encoding nope",
        "classify -t a -o out.xlsx",
    ],
)
def test_wrong_usage_exits_with_2(cli, arguments):
    cli(*arguments.split(), code=2)


@pytest.mark.parametrize("command", ["drop", "check", "inspect", "forget 1", "export out.gz"])
def test_a_missing_model_is_named(cli, nb, command):
    assert f"no model '{nb.model}'" in cli(*command.split(), code=1).stderr


@pytest.mark.parametrize("line", ["love, it\n", '{"text": "love it"}\n'])
def test_a_slow_pipe_is_answered_line_by_line(cli, nb, line):
    nb.learn(*PHONES)
    with cli.start("classify", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as classifying:
        for _ in range(3):
            classifying.stdin.write(line)
            classifying.stdin.flush()
            assert json.loads(classifying.stdout.readline())["label"] == "good"
    assert classifying.returncode == 0


def test_csv_output_repeats_the_columns_and_is_safe_in_a_spreadsheet(cli, nb, tmp_path):
    nb.learn(PHONES[0], ["=good", "bad"])
    (tmp_path / "in.csv").write_text(",text,n,n\n1,=love(),-3,@x\n2,,+a,\n")
    cli("classify", tmp_path / "in.csv", "--output", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        header, first, second = csv.reader(file)
    assert header == ["", "text", "n", "n", "predicted_label", "confidence"]
    assert first[:5] == ["1", "'=love()", "-3", "'@x", "'=good"]
    assert second == ["2", "", "'+a", "", "", ""]
    cli("classify", tmp_path / "out.csv", "--output", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "out.csv").read_bytes()
    assert cli.lines("classify", tmp_path / "in.csv", "--keep", "text")[0]["meta"] == {
        "text": "=love()"
    }


def test_a_terminal_gets_a_bar_and_tables_in_which_text_stays_text(cli, tmp_path):
    texts, labels = generated(3000, labels=("[bold]red", "gr\x1b]0;een"))
    (tmp_path / "in.txt").write_text(
        "".join(f"{label}\t{text}\n" for text, label in zip(texts, labels, strict=True))
    )
    assert "Learning" in on_a_terminal(cli, "learn", tmp_path / "in.txt")
    for arguments in (
        ["classify", "--explain", "-t", "reda \x1b]0;title"],
        ["stats"],
        ["inspect"],
        ["inspect", "reda"],
    ):
        shown = on_a_terminal(cli, *arguments)
        assert "[bold]red" in shown
        assert "\x1b]0;" not in shown
        assert '"label"' not in shown
