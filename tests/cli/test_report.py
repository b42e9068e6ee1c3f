"""The JSON-lines log that `train` writes, and the page that `report` makes of it."""

import json
import os
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from graphs import Sample, write_rows
from harness import ROOT, SMALL_GRAPH, lines_of, only_error

FIXTURES = sorted((ROOT / "tests/fixtures").glob("log-format-*"))
CLICKS = FIXTURES[0] / "clicks/log.jsonl"
MARKUP = '<img src=x onerror="a()">&amp;\'{}'
TAGS = set(
    "html head meta title style body main h1 h2 h3 p div span b i table tr th td "
    "svg g path rect circle polyline text".split()
)


class Page(HTMLParser):
    """A parsed report: its pieces of text, and its table rows keyed by their first cells.

    Parsing fails on any tag or attribute that could load or run something.
    """

    def __init__(self, path):
        super().__init__()
        self.markup = path.read_text(encoding="utf-8")
        self.texts, self.rows, self.marked, self.row = [], {}, set(), None
        self.feed(self.markup)
        assert not re.search(r"\b(nan|inf)\b", self.markup)

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        assert not any(name in ("src", "href") or name[:2] == "on" for name, _ in attributes)
        if tag == "tr":
            self.row, self.is_marked = [], ("class", "marked") in attributes

    def handle_endtag(self, tag):
        if tag == "tr":
            self.rows.setdefault(self.row[0], self.row[1:])
            self.marked |= {self.row[0]} if self.is_marked else set()
            self.row = None

    def handle_data(self, text):
        self.texts.append(text)
        if self.row is not None:
            self.row.append(text)

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]

    def curves(self, title):
        """Returns the points of each curve in the card with this title, in SVG coordinates."""
        card = self.markup.split(f"<h3>{title}</h3>")[1].split("</svg>")[0]
        lists = re.findall(r'points="([^"]*)"', card)
        return [np.array([point.split(",") for point in text.split()], float) for text in lists]


def report(rondo, *runs, **flags):
    result = rondo(" ".join(["report", *map(str, runs)]), output="r.html", **flags)
    return Page(rondo.folder / "r.html"), result.stderr


def events_of(path, kind=None):
    events = map(json.loads, lines_of(path))
    return [event for event in events if kind in (None, event["event"])]


def write_log(rondo, lines):
    (rondo.folder / "run").mkdir(exist_ok=True)
    texts = [line if isinstance(line, str) else json.dumps(line) for line in lines]
    rondo.write("run/log.jsonl", [text + "\n" for text in texts])


def test_the_log_agrees_with_the_text_and_the_summaries(rondo, data, jobs):
    flags = jobs["ctr"] | {"num_passes": 2, "log_every": 1, "summary": "s.json"}
    text = rondo("ctr train", ranks=3, threads=1, **flags).stderr
    summary, log = rondo.summary(), rondo.folder / "models/log.jsonl"
    start, *_, phases, end = events = events_of(log)
    assert start["layout"] == {"sites": 1, "hosts": 1, "ranks": 3, "threads": 3}
    assert (start["settings"]["hidden"], start["settings"]["optimizer"]) == ([96, 80], "adam")
    assert (start["last_step"], end["step"], end["outcome"]) == (32, 32, "finished")
    newest = {event["event"]: event for event in events_of(FIXTURES[-1] / "clicks/log.jsonl")}
    assert start["format_version"] == newest["start"]["format_version"]
    assert all(event.keys() >= newest[event["event"]].keys() for event in events)

    steps = events_of(log, "step")
    logged = re.findall(r"TRAIN .* loss: (\S+) .* batch_auc: (\S+)", text)
    assert [(f"{s['mean_loss']:.4f}", f"{s['metrics']['batch_auc']:.4f}") for s in steps] == logged
    assert [step["learning_rate"] for step in steps] == pytest.approx([0.003] * 32)
    assert sum(step["examples"] for step in steps) == summary["examples"]
    assert {len(seconds) for seconds in phases["phase_seconds"].values()} == {3}
    first_ranks = {phase: seconds[0] for phase, seconds in phases["phase_seconds"].items()}
    assert first_ranks == pytest.approx(summary["phase_seconds"], abs=1e-6)
    in_steps = sum(step["examples"] / step["examples_per_second"] for step in steps)
    assert first_ranks["forward"] < in_steps < sum(first_ranks.values())

    best = max(events_of(log, "validation"), key=lambda event: event["score"])
    tested = rondo.test("models", data / "valid.txt")
    assert (best["loss"], best["score"]) == pytest.approx((tested["loss"], tested["auc"]), abs=1e-5)
    x, y = np.array([best["roc"]["false_positive_rate"], best["roc"]["true_positive_rate"]])
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(best["score"], abs=2e-3)
    page, _ = report(rondo, "models", tests="s.json")
    assert page.after("Validation AUC") == f"{best['score']:.4f}"
    figures = [f"{tested[key]:.4f}" for key in ["loss", "auc", "average_precision"]]
    assert page.rows["s.json"][2:] == ["800", *figures]


def test_a_resume_after_a_kill_draws_each_step_once(rondo, data):
    log = rondo.folder / "models/log.jsonl"
    rondo.train(data / "train.txt", max_steps=4, log_every=1)
    rondo.train(data / "train.txt", max_steps=9, log_every=1, resume=True)
    rondo.checkpoints()[-1].unlink()
    log.write_text(log.read_text().split('"step":9')[0])
    page, warnings = report(rondo, "models")
    assert "unfinished at step 8 of 9" in page.markup and "warning" not in warnings

    rondo.train(data / "train.txt", max_steps=7, log_every=1, resume=True, ranks=2, sites=2)
    page, warnings = report(rondo, "models")
    (curve,) = page.curves("Training loss")
    assert np.diff(curve[:, 0]) == pytest.approx([curve[1, 0] - curve[0, 0]] * 6, abs=0.2)
    assert "with 2 resumes; finished at step 7 of 7" in page.markup
    assert "left out 1 unreadable line" in warnings and page.rows["sites"] == ["2"]
    assert len(json.loads(lines_of(log)[-2])["phase_seconds"]["forward"]) == 2


def test_an_unwritable_log_only_warns_and_a_failure_is_logged(rondo, data):
    log = rondo.folder / "models/log.jsonl"
    log.parent.mkdir()
    os.mkfifo(log)
    result = rondo.train(data / "train.txt", max_steps=3, log_every=1)
    assert result.stderr.count("log.jsonl: cannot write") == 1 and len(rondo.checkpoints()) == 1
    rondo.train(data / "train.txt", model_output_dir="failed", learning_rate=1e30, code=1)
    end = events_of(rondo.folder / "failed/log.jsonl")[-1]
    assert end["outcome"] == "failed" and "the loss is not finite" in end["reason"]


def test_the_confusion_matrix_counts_the_predictions(rondo):
    sample = Sample(300)
    nodes, edges = sample.tables()
    for node, row in enumerate(nodes[1:]):
        row[1:3] = f"<b>{node % 25 if node % 2 else node % 3}", ["train", "valid"][node >= 100]
    write_rows(rondo.folder / "nodes.csv", nodes)
    write_rows(rondo.folder / "edges.csv", edges)
    rondo("gnn import --nodes nodes.csv --edges edges.csv --output graph.h5")
    rondo("gnn train --graph graph.h5 --model sage --num-passes 1", ranks=2, **SMALL_GRAPH)
    (validation,) = events_of(rondo.folder / "models/log.jsonl", "validation")
    (table,) = validation["class_tables"]
    names = [row["name"] for row in table["classes"]]
    assert (len(names), table["all_classes"]) == (20, 25) and {"<b>0", "<b>1", "<b>2"} < set(names)

    printed = rondo("gnn infer --graph graph.h5 --model-path models").stdout
    given = dict(line.split("\t")[:2] for line in printed.splitlines())
    expected = np.zeros((21, 21), int)
    for node, label, *_ in nodes[101:]:
        row, column = ([*names, name].index(name) for name in (label, given[node]))
        expected[row, column] += 1
    assert table["confusion"] == expected.tolist()
    page, _ = report(rondo, "models")
    assert page.rows["<b>0"][::2] == [
        f"{expected[0].sum()}",
        f"{expected[0, 0] / expected[0].sum():.1%}",
    ]


@pytest.mark.parametrize("folder", FIXTURES, ids=lambda path: path.name)
def test_old_logs_keep_their_meaning(rondo, folder):
    page, warnings = report(rondo, folder / "clicks", folder / "labels/log.jsonl")
    assert warnings == ""
    best = max(events_of(folder / "clicks/log.jsonl", "validation"), key=lambda v: v["score"])
    assert page.rows["clicks"][:2] == [f"{best['score']:.4f}", f"{best['loss']:.4f}"]
    assert len(page.curves("ROC")[0]) == len(best["roc"]["true_positive_rate"])
    last = events_of(folder / "labels/log.jsonl", "validation")[-1]
    for row in last["class_tables"][0]["classes"]:
        assert (
            page.rows[row["name"]][-1]
            == f"{2 * row['hits'] / (row['actual'] + row['predicted']):.1%}"
        )
    assert page.rows["--model"] == ["dnn", "sage"]
    assert "--model" in page.marked and "--seed" in page.rows.keys() - page.marked


def test_markup_in_names_is_escaped(rondo):
    text = CLICKS.read_text() + (FIXTURES[0] / "labels/log.jsonl").read_text().replace(
        '"step":0', '"step":1'
    )
    for name in ["sage", "seed", "forward", "micro_f1", "red", "finished", "node"]:
        text = text.replace(f'"{name}"', json.dumps(name + MARKUP))
    folders = [rondo.folder / MARKUP.replace(" ", ""), rondo.folder / os.fsdecode(b"\xff\x1b")]
    for folder in folders:
        folder.mkdir()
        (folder / "log.jsonl").write_text(text)
    summary = {"model": MARKUP, "data": "d" + MARKUP, "examples": 5}
    page, _ = report(rondo, *folders, tests=rondo.write("<u>.json", json.dumps(summary)))
    assert {folders[0].name, "\ufffd\ufffd", "red" + MARKUP, "forward" + MARKUP} <= page.rows.keys()
    assert page.rows["--model"] == ["sage" + MARKUP] * 2 and "--seed" + MARKUP in page.rows
    assert page.rows["<u>.json"] == [MARKUP, "d" + MARKUP, "5"]


def test_a_long_run_on_many_ranks_makes_a_small_page(rondo):
    start, step = events_of(CLICKS)[:2]
    steps = [step | {"step": i, "mean_loss": 1 / i} for i in range(1, 10_001)]
    seconds = {"forward": [2] * 1024, "backward": [9 if rank == 777 else 1 for rank in range(1024)]}
    phases = {"event": "phases", "step": 10_000, "seconds": 9, "phase_seconds": seconds}
    write_log(rondo, [start, *steps, phases])
    page, _ = report(rondo, "run")
    assert len(page.markup) < 40_000 and len(page.curves("Training loss")[0]) == 300
    assert page.rows["backward"] == ["33.5%", "1.01 s", "1 s", "9 s", "777"]
    assert "960–1023" in page.texts


def test_damaged_lines_change_nothing(rondo):
    events = events_of(CLICKS)
    start, step = events[:2]
    validation = events_of(CLICKS, "validation")[0]
    table = {"type": "t", "all_classes": 1, "classes": [], "confusion": [[1, 2], [3]]}
    deep = "[" * 200_000 + "]" * 200_000
    damaged = [
        *["[]", "\0\0", deep, '{"event": "step"}', json.dumps(step)[:-9]],
        json.dumps(start | {"settings": {"a": "DEEP"}}).replace('"DEEP"', deep),
        *[step | {"step": value} for value in (-1, 1.5, "2", 2**63)],
        *[step | {key: 1e308} for key in ("mean_loss", "seconds", "examples_per_second")],
        step | {"event": "unknown"},
        step | {"metrics": {"auc": "high"}},
        validation | {"roc": {"false_positive_rate": [0, 1], "true_positive_rate": [0]}},
        validation | {"class_tables": [table]},
        step | {"event": "phases", "phase_seconds": {"a": [1, 2], "b": [1]}},
        step | {"event": "phases", "phase_seconds": {"a": []}},
    ]
    write_log(rondo, events)
    intact, _ = report(rondo, "run")
    write_log(rondo, [*events[:-1], *damaged, events[-1]])
    page, warnings = report(rondo, "run")
    assert f"log.jsonl:{len(events)}: left out {len(damaged)} unreadable lines" in warnings
    assert re.sub(r'<p class="warning">.*\n', "", page.markup) == intact.markup


def test_refusals(rondo):
    def refusal(words):
        return only_error(rondo(f"report {words}", code=2))

    (rondo.folder / "old").mkdir()
    rondo.write("old/settings.toml", "seed = 1\n")
    assert "old: has no log.jsonl; an earlier release" in refusal("old --output r.html")
    assert "is not the log of a run" in refusal("old/settings.toml --output r.html")
    write_log(rondo, [events_of(CLICKS)[0] | {"format_version": 99}])
    assert "has format version 99" in refusal("run --output r.html")
    assert "is not what `test --summary`" in refusal("run --tests run/log.jsonl --output r.html")
    assert not (rondo.folder / "r.html").exists()
    assert "would overwrite" in refusal("run --output run/log.jsonl")
    assert "this name is for a model, a run" in refusal("run --output old/log.jsonl")
