"""What the package does to the process around it, in a script and in a notebook."""

import os
import subprocess
import sys

import nbclient
import nbformat
import pytest
from harness import ROOT, needs
from samples import clicks, script

HEAD = """
import ctypes, gc, os, signal, sys, threading, time
import numpy as np
from samples import *

def status(*keys):
    return [line for line in open("/proc/self/status") if line.startswith(keys)]

def threads(at_most):
    '''Returns the number of threads, once any that are ending have gone.'''
    for _ in range(500):
        if len(os.listdir("/proc/self/task")) > at_most:
            time.sleep(0.01)
    return len(os.listdir("/proc/self/task"))
"""


def test_the_process_stays_as_it_was(tmp_path):
    text = """
import resource
def state():
    mask = os.umask(0o22); os.umask(mask)
    return [status("SigCgt", "SigIgn", "SigBlk", "Cpus_allowed"), dict(os.environ), os.getcwd(),
            mask, resource.getrlimit(resource.RLIMIT_NOFILE), np.float32(1e-38) / np.float32(100)]
log = clicks()
threading.Thread().start()  # With the first thread, the C library installs a handler of its own.
before = state()
import rondo
model = rondo.ctr.train(log, **QUICK | {"threads": 2})
model.predict(log[:1]), model.predict(log), model.test(log), model.report()
try:
    rondo.ctr.train(log, label_column="nonsense", verbose=False)
except ValueError:
    assert state() == before and before[-1] > 0
# OpenMP hangs in a forked child if the parent's thread has used it.
if (child := os.fork()) == 0:
    rondo.ctr.train(log, **QUICK | {"threads": 2})
    del model
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0 and model.test(log)["auc"] > 0.7
"""
    (tmp_path / "tmp").mkdir()
    env = {"OMP_PROC_BIND": "true", "TMPDIR": str(tmp_path / "tmp")}
    result = script(tmp_path, HEAD + text, env=env)
    assert result.stdout == result.stderr == ""
    assert not list((tmp_path / "tmp").iterdir())


def test_a_hundred_fits_leak_nothing(tmp_path):
    text = """
import rondo
log, (nodes, edges) = clicks(1000), tables(150)
class Heap(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]
heap = ctypes.CDLL(None).mallinfo2
heap.restype = Heap
def fit(times):
    for _ in range(times):
        rondo.ctr.train(log, max_steps=2, threads=2, verbose=False).predict(log[:30])
        graph = rondo.gnn.import_graph(nodes=nodes, edges=edges, verbose=False)
        rondo.gnn.train(graph, max_steps=1, threads=2, verbose=False).embed(graph)
    del graph
    gc.collect()
    return heap().used + heap().mapped, len(os.listdir("/proc/self/fd")), os.listdir("tmp")
memory, files, folders = fit(5)
count = threads(10**6)
later = fit(50)
assert later[0] - memory < 1 << 20, later[0] - memory
assert later[1:] == (files, []) and threads(count) <= count
"""
    (tmp_path / "tmp").mkdir()
    script(tmp_path, HEAD + text, env={"TMPDIR": str(tmp_path / "tmp")})


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_saves_and_leaves_nothing_running(tmp_path, ranks):
    text = f"""
import re, rondo
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(result):
    if result["pass"] == 2:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
log, flags = clicks(), dict(valid=clicks(seed=1), patience=0, verbose=False)
try:
    rondo.ctr.train(log, ranks={ranks}, num_passes=10**6, callback=interrupt, **flags)
except KeyboardInterrupt as error:
    folder = re.search("'(.*)'", error.__notes__[0])[1]
for thread in set(threading.enumerate()) - {{threading.main_thread()}}:
    thread.join()
assert '"outcome":"stopped"' in open(folder + "/log.jsonl").read()
passes = []
rondo.ctr.train(log, model_output_dir=folder, resume=True, num_passes=10**6, **flags,
                callback=lambda result: passes.append(result["pass"]) or True)
assert passes[0] >= 2
"""
    script(tmp_path, HEAD + text)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("other", ["torch", "h5py", "pyarrow"])
def test_it_loads_before_and_after_other_packages(tmp_path, other, is_first):
    python = os.environ.get("TEST_DGL_PYTHON") if other == "torch" else sys.executable
    needs("dgl", python, "its environment has PyTorch; set TEST_DGL_PYTHON")
    clicks().to_parquet(tmp_path / "log.parquet")
    ours = "import rondo; rondo.ctr.train('log.parquet', max_steps=3).test('log.parquet')"
    theirs = {
        "torch": "import torch; assert (torch.ones(300, 300) @ torch.ones(300, 300))[7, 7] == 300",
        "h5py": "import h5py; h5py.File('own.h5', 'a').require_dataset('a', (2,), 'f4')[0] = 1",
        "pyarrow": "import pyarrow.parquet as p; assert len(p.read_table('log.parquet')) == 4000",
    }[other]
    steps = [ours, theirs] if is_first else [theirs, ours]
    script(tmp_path, "\n".join(steps * 2), python=python)


def test_a_notebook_shows_a_bar_and_the_report(tmp_path):
    head = f"import sys; sys.path += {sys.path!r}; import rondo; from samples import clicks"
    cells = [head, "rondo.ctr.train(clicks(), clicks(seed=1), num_passes=30, patience=0)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    *streams, result = notebook.cells[1].outputs
    shown = "".join(output.text for output in streams if output.name == "stdout")
    assert "\r[" in shown and "% " in shown and "user_id" in shown and "TRAIN" not in shown
    assert result.data["text/html"].startswith("<iframe sandbox")
    assert "&lt;svg" in result.data["text/html"]


def test_a_type_checker_knows_the_keywords(tmp_path):
    lines = ["import rondo", "rondo.ctr.train('a', hidden=[8], model='fm').predict('b').shape"]
    lines += ["rondo.ctr.train('a', model='none-such')", "rondo.gnn.train('a', hiden=3)"]
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--config-file", ROOT / "pyproject.toml", "use.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    errors = [line.split(":")[:2] for line in result.stdout.splitlines() if ": error" in line]
    assert errors == [["use.py", "3"], ["use.py", "4"]], result.stdout


@pytest.mark.parametrize("name, least", [("clicks", 0.78), ("graph", 0.9)])
def test_the_examples(tmp_path, name, least):
    printed = script(tmp_path, (ROOT / f"examples/python/{name}.py").read_text()).stdout
    assert float(printed.split()[1]) > least


def test_the_package_has_the_command(tmp_path):
    printed = subprocess.check_output([sys.executable, "-m", "rondo", "--version"], cwd=tmp_path)
    assert printed.startswith(b"rondo 0.")
