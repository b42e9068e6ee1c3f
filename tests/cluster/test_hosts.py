"""Training on several simulated hosts and sites, with private disks and network outages."""

import os
import re
import shutil
import signal
import time

import pytest
from harness import PROGRAM, ROOT, SMALL, arguments, lines_of, needs, only_error, step_of, wait_for
from hosts import Hosts, obstacle
from hubs import Meeting, split_rows

pytestmark = pytest.mark.skipif(bool(obstacle()), reason=f"no test on several hosts: {obstacle()}")


@pytest.fixture
def hosts(tmp_path):
    with Hosts(tmp_path / "net", 4) as made:
        yield made


def across(hosts, names, words, **flags):
    """The command, and the variables for it, with which n1 launches Rondo on some hosts."""
    script = [ROOT / "mpi_scripts/run_hosts.sh", "-H", names, "--interface", "eth0"]
    variables = {"RONDO_PROGRAM": PROGRAM, "RONDO_THREADS": "1"}
    variables["OMPI_MCA_mpi_yield_when_idle"] = "1"
    command = hosts.on("n1", *script, *arguments(words, flags))
    return {"command": command, "env": hosts.environment | variables}


def test_four_hosts_train_on_private_uneven_shards(rondo, hosts, data):
    rows = lines_of(data / "train.txt")
    for name, begin, end in zip(
        hosts.names, [0, 1900, 1903, 2500], [1900, 1903, 2500, None], strict=True
    ):
        (hosts.disk(name) / "train.txt").write_text("".join(rows[begin:end]))
    flags = SMALL | {"train_data_path": hosts.local / "train.txt", "num_passes": 4}
    flags |= {"model_output_dir": hosts.local / "models", "summary": "s.json"}
    launch = across(hosts, "n1:2,n2,n3:3,n4", "ctr train", **flags)
    assert "sees another file" in only_error(rondo.run(**launch, code=2))

    log = rondo.run(
        **across(hosts, "n1:2,n2,n3:3,n4", "ctr train --per-host-files", **flags)
    ).stderr
    assert "7 ranks on 4 hosts" in log and "shm+" in log
    assert rondo.summary()["examples"] == 4 * len(rows)
    assert rondo.test(hosts.disk("n1") / "models", data / "test.txt")["auc"] > 0.66


@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_a_run_resumes_on_other_hosts_that_cannot_see_its_folder(rondo, hosts, jobs, task):
    rondo(
        f"{task} train",
        ranks=2,
        max_steps=30,
        model_output_dir="whole",
        **jobs[task],
        summary="s.json",
    )
    expected = rondo.summary()["loss"]
    flags = jobs[task] | {"model_output_dir": hosts.local / "models", "summary": "s.json"}
    rondo.run(**across(hosts, "n1,n2", f"{task} train --max-steps 10", **flags))
    rondo.run(**across(hosts, "n1,n3:2,n4", f"{task} train --max-steps 30 --resume", **flags))
    assert rondo.summary()["steps"] == 20
    assert rondo.summary()["loss"] == pytest.approx(expected, abs=1e-4)


def test_the_variables_for_gpus_reach_other_hosts(rondo, hosts):
    line = "echo $CUDA_VISIBLE_DEVICES $NCCL_DEBUG $NCCL_SOCKET_IFNAME $LD_LIBRARY_PATH"
    program = rondo.folder / rondo.write("program", ["#!/bin/sh\n", line])
    program.chmod(0o755)
    launch = across(hosts, "n1,n2", "ctr train --device cuda")
    launch["env"] |= {"RONDO_PROGRAM": str(program), "LD_LIBRARY_PATH": "/opt/nccl"}
    launch["env"] |= {"CUDA_VISIBLE_DEVICES": "2,3", "NCCL_DEBUG": "INFO"}
    first, second = rondo.run(**launch).stdout.splitlines()
    for seen in [first, second]:
        assert seen.startswith("2,3 INFO =eth0 ") and "/opt/nccl" in seen


def test_placed_shards_serve_a_run_that_moves_to_fewer_hosts(rondo, hosts, data):
    rondo("ctr preprocess --output-dir clicks --shards 6", data_path=data / "train.txt")
    target = hosts.local / "it's $mine/train-{host}.txt"
    (rondo.folder / "hostfile").write_bytes(b"# Ours\r\nn3 slots=2 max_slots=4\r\n\r\nn1\r\nn4\r\n")

    def place(*options, code=0):
        command = [ROOT / "mpi_scripts/place_shards.sh", *options, "clicks", target]
        return rondo.run(hosts.on("n1", *command), code, hosts.environment)

    place("--hostfile", "hostfile")
    placed = [next(hosts.disk(name).glob("*/*")).read_text() for name in ["n1", "n3", "n4"]]
    assert "".join(placed) == (rondo.folder / "clicks/train.txt").read_text()
    flags = SMALL | {"train_data_path": target, "resume": True}
    rondo.run(**across(hosts, "n3:2,n1,n4", "ctr train --max-steps 5", **flags))

    assert "holds other rows" in place("-H", "n3,n2", code=1).stderr
    assert next(hosts.disk("n3").glob("*/*")).read_text() == placed[1]
    place("-H", "n3,n2", "--overwrite")
    log = rondo.run(**across(hosts, "n3,n2", "ctr train --max-steps 9", **flags)).stderr
    assert "resuming after step 5" in log


def test_copies_of_a_file_may_not_differ_by_one_byte(rondo, hosts, data):
    text = (data / "train.txt").read_text()
    middle = text.index("\n0", len(text) // 2)
    launch = across(
        hosts,
        "n1:2,n2",
        "ctr train --max-steps 1 --overwrite",
        train_data_path=hosts.local / "t.txt",
        **SMALL,
    )
    (hosts.disk("n1") / "t.txt").write_text(text)
    assert only_error(rondo.run(**launch, code=2)).endswith("directory (rank 2 on n2)")
    (hosts.disk("n2") / "t.txt").write_text(text)
    rondo.run(**launch)
    (hosts.disk("n2") / "t.txt").write_text(text[:middle] + "\n1" + text[middle + 2 :])
    assert "rank 2 on n2 sees another file" in only_error(rondo.run(**launch, code=2))


def test_the_ring_sends_its_share_and_the_interfaces_agree_with_the_count(rondo, hosts, data):
    size = 3 << 20
    flags = {"min_bytes": size, "max_bytes": size, "seconds": 0.001, "summary": "s.json"}
    rondo.run(**across(hosts, "n1,n2,n3", "bench allreduce", **flags))
    (row,) = rondo.summary()["sizes"]
    assert row["route"] == "ring" and row["sent_bytes"] == [size * 2 * 2 // 3] * 3

    flags = SMALL | {
        "train_data_path": data / "train.txt",
        "hidden": "400,400",
        "summary": "s.json",
    }
    before = sum(map(hosts.sent_bytes, hosts.names))
    rondo.run(**across(hosts, "n1,n2,n3", "ctr train --max-steps 100", **flags))
    on_the_wire = sum(map(hosts.sent_bytes, hosts.names)) - before
    assert 1 < on_the_wire / rondo.summary()["sent_bytes"] < 1.1


def cut_briefly_and_for_good(job, hosts, name, steps_between):
    """Cuts a link briefly, which the job must survive, and then for good, which must end it.

    Returns the job's steps at the time of the first cut.
    """
    hosts.set_reachable(name, False)
    time.sleep(0.5)
    hosts.set_reachable(name, True)
    lines = job.log().count("TRAIN")
    wait_for(lambda: job.log().count("TRAIN") > lines + steps_between)

    hosts.set_reachable(name, False)
    assert job.wait() != 0
    return lines


def test_a_short_outage_is_survived_and_a_long_one_ends_the_job(rondo, hosts, jobs):
    flags = jobs["ctr"] | {"max_steps": 10**9, "log_every": 1, "watchdog": 6}
    with rondo.start_command(**across(hosts, "n1,n2:2", "ctr train", **flags)) as job:
        job.wait_for_log("TRAIN")
        cut_briefly_and_for_good(job, hosts, "n2", steps_between=5)
    assert re.search(r"waited 6 s in phase \w+ .* no answer from ranks 1-2 on n2", job.log())
    # The ranks on the far side end too.
    wait_for(lambda: not any(job.is_rank(pid) for pid in hosts.processes("n2")))


@pytest.fixture
def sites(tmp_path):
    """n1 and n2 at one site, and n3 and n4 at another."""
    with Hosts(tmp_path / "net", 4, link="fast") as made:
        (tmp_path / "sites.csv").write_bytes(
            b"\xef\xbb\xbfSite;Host\r\neast;N1\r\neast;n2.example.org\r\n\r\nwest;n3\r\nwest;n4\r\n"
        )
        yield made


def test_only_the_counted_bytes_cross_between_sites(rondo, sites, data):
    rows = lines_of(data / "train.txt")
    for name in sites.names:
        (sites.disk(name) / "t.txt").write_text(
            "".join(rows[:2000] if name < "n3" else rows[2000:])
        )
    flags = SMALL | {"train_data_path": sites.local / "t.txt", "per_site_files": True}
    flags |= {
        "model_output_dir": sites.local / "models",
        "site_file": "sites.csv",
        "summary": "s.json",
    }
    before = sites.link_bytes()
    log = rondo.run(**across(sites, "n1,n3,n2,n4:2", "ctr train --max-steps 100", **flags)).stderr
    assert re.search(r"east.: 2 ranks\n.*west.: 3 ranks", log)
    assert 1 < (sites.link_bytes() - before) / rondo.summary()["inter_site_bytes"] < 1.1
    assert rondo.test(sites.disk("n3") / "models/site-1", data / "test.txt")["auc"] > 0.6


@pytest.mark.parametrize("method", [{}, {"sync_every": 8, "codec": "topk"}])
def test_when_the_link_stays_down_each_site_saves_and_can_go_on_alone(rondo, sites, jobs, method):
    flags = jobs["ctr"] | {"no_eval": True, "log_every": 1}
    both = flags | method | {"site_file": "sites.csv", "max_steps": 10**9, "watchdog": 5}
    with rondo.start_command(**across(sites, "n1:2,n3", "ctr train", **both)) as job:
        job.wait_for_log("batch: 9")
        lines = cut_briefly_and_for_good(job, sites, "wan0", steps_between=20)
    assert "no answer from rank 2 on n3" in job.log()
    wait_for(lambda: not any(job.is_rank(pid) for pid in sites.processes("n3")))
    for folder in ["models", "models/site-1"]:
        step = step_of(rondo.checkpoints(folder)[-1])
        assert step > lines
        rondo(
            "ctr train --resume --summary s.json",
            max_steps=step + 3,
            model_output_dir=folder,
            **flags,
        )
        assert rondo.summary()["steps"] == 3


def test_ctrl_c_saves_a_run_on_several_hosts(rondo, hosts, jobs):
    launch = across(hosts, "n1,n2,n3", "ctr train --summary s.json", max_steps=10**9, **jobs["ctr"])
    command = ["setsid", "env", "--default-signal=INT", *launch["command"]]
    with rondo.start_command(command, launch["env"]) as job:
        job.wait_for_log("TRAIN")
        os.killpg(job.process.pid, signal.SIGINT)
        assert job.wait() == 75, job.log()
    assert step_of(rondo.checkpoints()[-1]) == rondo.summary()["steps"]


def test_a_site_behind_address_translation_is_cut_off_and_comes_back(rondo, tmp_path, data):
    needs("nft", shutil.which("nft"), "scripts/test.sh installs it")
    split_rows(rondo, data / "train.txt")
    flags = SMALL | {"train_data_path": "{site}.txt", "max_steps": 10**9}
    with Hosts(tmp_path / "hosts", 2, "fast") as hosts:
        hosts.translate_addresses("n2")

        class OnHosts(Meeting):
            def launch(self, name, command):
                return super().launch(name, hosts.on("n2" if name == "oslo" else "n1", *command))

        meeting = OnHosts(rondo, "ctr", flags, deadline=4)
        meeting.address = "10.77.0.1:7500"
        with meeting:
            lima, oslo = meeting.start_all()
            oslo.wait_for_log("choosing")
            hosts.set_reachable("wan0", False)
            lima.wait_for_log("site oslo is absent")
            oslo.wait_for_log("lost the hub")
            hosts.set_reachable("wan0", True)
            lima.wait_for_log("site oslo is back")
