"""--help and --version."""

import re
import shlex
import shutil

import pytest
from graphs import Sample, write_rows
from harness import PROGRAM, ROOT, only_error


def commands_under(rondo, words=""):
    listing = rondo(f"{words} --help").stdout.lower().partition("subcommands:\n")[2]
    names = re.findall(r"^  (\w+)", listing.partition("\n\n")[0], re.MULTILINE)
    return [c for name in names for c in commands_under(rondo, f"{words} {name}")] or [
        words.strip()
    ]


def examples_of(rondo, words):
    text = rondo(f"{words} --help").stdout.replace("\\\n", "")
    return [shlex.split(line) for line in re.findall(r"^  rondo (.*)", text, re.MULTILINE)]


def test_each_command_shows_its_own_example(rondo):
    commands = commands_under(rondo)
    assert {"ctr train", "gnn infer", "inspect", "bench matmul"} <= set(commands)
    shown = []
    for command in commands:
        examples = examples_of(rondo, command)
        assert examples, f"src/commands/commands.cpp has no example of `rondo {command}`"
        assert all(" ".join(example).startswith(command + " ") for example in examples)
        shown += examples
    assert sorted(shown) == sorted(examples_of(rondo, ""))
    assert sorted(e for e in shown if e[0] == "gnn") == sorted(examples_of(rondo, "gnn"))


def test_the_examples_run_one_after_another(rondo, data):
    for name in ["test.txt", "new.txt"]:
        shutil.copy(data / "test.txt", rondo.folder / name)
    for name, rows in zip(["nodes.csv", "edges.csv"], Sample().tables(), strict=True):
        write_rows(rondo.folder / name, rows)
    for example in examples_of(rondo, ""):
        if example[:2] == ["site", "hub"]:  # It waits for sites, and its port may be in use.
            words = [word.replace(":7500", ":0") for word in example]
            with rondo.start_command([PROGRAM, *words]) as hub:
                hub.wait_for_log("listening on")
            continue
        rondo.run([PROGRAM, *example], env={"RONDO_MAX_STEPS": "2", "RONDO_SECONDS": "0.001"})
    assert len((rondo.folder / "predictions.txt").read_text().splitlines()) == 1001
    assert len((rondo.folder / "labels.tsv").read_text().splitlines()) == 60


def test_help_and_version_do_not_start_mpi(rondo):
    broken = {"OMPI_MCA_pml": "none-such"}
    rondo("ctr generate --rows 1", ranks=2, code=1, env=broken)
    version = rondo("--version", env=broken).stdout
    assert re.fullmatch(r"rondo \d+\.\d+\.\d+ \(sources [0-9a-f]{12}\)\n", version)
    assert "--fanouts" in rondo("gnn train -h", env=broken).stdout
    assert rondo("--version", ranks=2).stdout == version


def test_a_help_that_cannot_be_written_is_an_error(rondo):
    result = rondo.run(["sh", "-c", '"$0" --help >/dev/full', PROGRAM], code=1)
    assert "No space left" in only_error(result)


@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_the_help_of_train_is_short_and_the_full_one_has_the_rest(rondo, task):
    short, full = (rondo(f"{task} train {flag}").stdout for flag in ["--help", "--help-all"])
    assert len(short.splitlines()) <= 60 and max(map(len, short.splitlines())) <= 100
    assert "\nModel:\n" in short and "--weight-decay" in short and "--codec" not in short
    flags = set(re.findall(r"^  (--[\w-]+)", full, re.MULTILINE))
    page = (ROOT / "docs/options.md").read_text()
    section = page.partition(f"## rondo {task} train\n")[2].partition("\n## ")[0]
    assert flags == {"--config", *re.findall(r"^\| `(--[\w-]+)", section, re.MULTILINE)}


def test_the_reference_page_is_up_to_date(rondo):
    assert rondo("--help-all").stdout == (ROOT / "docs/options.md").read_text()
