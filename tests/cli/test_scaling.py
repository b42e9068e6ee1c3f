"""The all-reduce's algorithms and benchmark, the trace, and the detection of slow ranks."""

import json
import os
import signal
import time
from itertools import pairwise

import pytest
from harness import only_error, wait_for


def test_no_route_changes_the_model(rondo, jobs):
    flags = jobs["ctr"] | {"max_steps": 20, "overwrite": True, "summary": "s.json"}
    rondo("ctr train", **flags)
    expected = rondo.summary()["loss"]
    for choice in ["ring", "halving", "doubling", "mpi"]:
        assert f"by {choice}" in rondo("ctr train", ranks=3, all_reduce=choice, **flags).stderr
        assert rondo.summary()["loss"] == pytest.approx(expected, abs=1e-4)

    sent = {}
    for wire, tolerance in [("fp32", 1e-4), ("bf16", 2e-3)]:
        assert (
            "by shm+ring"
            in rondo("ctr train", ranks=5, ranks_per_host=2, wire=wire, **flags).stderr
        )
        assert rondo.summary()["loss"] == pytest.approx(expected, abs=tolerance)
        sent[wire] = rondo.summary()["sent_bytes"]
    weights = 274 * 96 + 97 * 80 + 81
    assert sent["fp32"] - sent["bf16"] == pytest.approx(20 * 2 * 2 * weights, rel=0.01)
    assert "no effect" in only_error(rondo("ctr train --all-reduce mpi --wire bf16", code=2))


def test_the_benchmark_prints_each_size(rondo):
    words = "bench allreduce --max-bytes 1048576 --seconds 0.001 --summary s.json"
    table = rondo(words, ranks=4, ranks_per_host=1).stdout.splitlines()[1:]
    sizes = rondo.summary()["sizes"]
    assert [int(line.split()[0]) for line in table] == [4 << power for power in range(19)]
    assert [sizes[i]["route"] for i in (0, 14, 18)] == ["doubling", "halving", "ring"]
    assert sizes[0]["sent_messages"] == [2] * 4 and sizes[-1]["sent_bytes"] == [3 << 19] * 4
    assert sizes[-1]["bus_gb_per_second"] == pytest.approx(1.5 * 2**20 / sizes[-1]["seconds"] / 1e9)


@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_the_trace_has_each_ranks_phases_end_to_end(rondo, jobs, task):
    rondo(f"{task} train --max-steps 6 --trace trace.json", ranks=3, **jobs[task])
    events = json.loads((rondo.folder / "trace.json").read_text())["traceEvents"]
    names = {
        event["args"]["name"].split(" on ")[0]: event["pid"]
        for event in events
        if event["ph"] == "M"
    }
    assert list(names) == ["rank 0", "rank 1", "rank 2"]
    for pid in names.values():
        spans = [
            (e["name"], e["ts"], e["ts"] + e["dur"])
            for e in events
            if e["pid"] == pid and e["ph"] == "X"
        ]
        phases = [span for span in spans if span[0] != "wait"]
        assert [name for name, _, _ in phases].count("backward") == 6
        assert {"validate", "checkpoint"} < {name for name, _, _ in phases}
        assert all(first[2] == second[1] for first, second in pairwise(phases))
        assert all(any(p[1] <= begin and end <= p[2] for p in phases) for _, begin, end in spans)
    assert any(event["name"] == "wait" for event in events)
    assert "would overwrite" in only_error(
        rondo("ctr train --trace models/train.log --resume", code=2)
    )


def test_the_log_names_a_straggler(rondo, jobs):
    flags = jobs["ctr"] | {"valid_data_path": None, "max_steps": 10**9, "threads": 1}
    with rondo.start("ctr train", ranks=2, **flags) as job:
        job.wait_for_log("TRAIN")
        slow = job.ranks(2)[1]

        def pause_slow_rank():
            os.kill(slow, signal.SIGSTOP)
            time.sleep(0.05)
            os.kill(slow, signal.SIGCONT)
            return "straggler" in job.log()

        wait_for(pause_slow_rank, job.log, interval=0.005)
    assert "rank 1 on" in next(line for line in job.log().splitlines() if "straggler" in line)
