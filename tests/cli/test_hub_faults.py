"""Sites as separate jobs, when sites and the hub die, fall silent, or meet strangers."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import time

import numpy as np
import pytest
from harness import SMALL, needs, wait_for
from hubs import Meeting, events_of, kill, split_rows

CLICKS = SMALL | {"train_data_path": "{site}.txt", "max_steps": 600, "checkpoint_every": 50}
LOCAL = {"sync_every": 4, "codec": "topk", "top_share": 0.3}


def undisturbed(rondo, flags):
    with Meeting(rondo, "ctr", flags, state_dir="calm") as meeting:
        for name in meeting.names:
            meeting.start(name, model_output_dir=f"calm-{name}")
        assert all(job.wait() == 0 for job in meeting.jobs.values()), meeting.logs()
    return rondo.frozen("calm-lima")


@pytest.mark.parametrize("method", [LOCAL, {"codec": "int8"}], ids=["local steps", "gradients"])
def test_after_all_have_died_no_change_is_lost_or_counted_twice(rondo, data, method):
    """The sites repeat the steps since their checkpoints, which the hub has counted already."""
    split_rows(rondo, data / "train.txt")
    flags = CLICKS | method | {"max_steps": 300}
    with Meeting(rondo, "ctr", flags) as meeting:
        meeting.hold_after(110 // method.get("sync_every", 1))
        meeting.start("lima", checkpoint_every=1000)
        meeting.start("oslo")
        meeting.wait_until_held()
        for name in ["hub", "lima", "oslo"]:
            kill(meeting.jobs[name])
        meeting.hold_after(None)
        meeting.start_all()
        meeting.start_hub()
        meeting.finish()
        assert "catching up" in meeting.jobs["lima"].log()
    assert rondo.frozen("lima") == undisturbed(rondo, flags)


def test_a_killed_hub_costs_nothing(rondo, data):
    split_rows(rondo, data / "train.txt")
    with Meeting(rondo, "ctr", CLICKS | LOCAL) as meeting:
        meeting.hold_after(5)
        meeting.start_all()
        for next_hold in [60, None]:
            meeting.wait_until_held()
            kill(meeting.jobs["hub"])
            meeting.hold_after(next_hold)
            meeting.start_hub()
        meeting.finish()
    assert rondo.frozen("oslo") == undisturbed(rondo, CLICKS | LOCAL)
    assert len(list(rondo.folder.glob("hub/round-*"))) == 1


@pytest.mark.parametrize(
    "task, method",
    [("ctr", LOCAL), ("ctr", {"sync_every": 1, "average_weights": True}), ("gnn", LOCAL)],
    ids=["local steps", "gradients", "graph"],
)
def test_the_others_finish_without_a_site_which_then_gets_their_model(
    rondo, data, jobs, task, method
):
    split_rows(rondo, data / "train.txt")
    flags = jobs[task] | method | {"max_steps": 200}
    if task == "ctr":
        flags |= {"train_data_path": "{site}.txt", "valid_data_path": None}
    with Meeting(rondo, task, flags) as meeting:
        meeting.hold_after(3)
        lima, oslo = meeting.start_all()
        meeting.wait_until_held()
        oslo.process.send_signal(signal.SIGUSR1)
        meeting.hold_after(None)
        assert oslo.wait() == 75
        assert lima.wait() == 0
        assert "site oslo was absent from the last round" in lima.log()
        kill(meeting.jobs["hub"])
        meeting.start_hub()
        meeting.start("oslo", ranks=2)
        meeting.finish()
        assert meeting.summary("oslo")["missed_steps"] > 100
    rounds = events_of(rondo.folder / "lima", "rounds")
    assert rounds[0]["sites"] == ["lima", "oslo"] and rounds[-1]["absent"] == ["oslo"]
    assert [event["first"] for event in rounds] == [1] + [
        event["last"] + 1 for event in rounds[:-1]
    ]
    rondo("report lima --output report.html")
    assert "lima, oslo" in (rondo.folder / "report.html").read_text()


def test_a_run_does_not_choose_its_model_without_a_site_that_has_its_own_rows(rondo, data):
    split_rows(rondo, data / "train.txt")
    flags = CLICKS | LOCAL | {"max_steps": None, "patience": 2, "batch_size": 100}
    with Meeting(rondo, "ctr", flags) as meeting:
        meeting.hold_after(3)
        lima, oslo = meeting.start_all()
        meeting.wait_until_held()
        kill(oslo)
        meeting.hold_after(None)
        lima.wait_for_log("waiting for site oslo, without")
        assert lima.log().count("does not count") == 2 and "VALID" not in lima.log()
        meeting.start("oslo")
        meeting.finish()


def test_overwrite_begins_another_run_after_an_interrupted_one(rondo, data):
    split_rows(rondo, data / "train.txt")
    with Meeting(rondo, "ctr", CLICKS | LOCAL) as meeting:
        meeting.hold_after(30)
        sites = meeting.start_all()
        meeting.wait_until_held()
        for site in sites:
            kill(site)
        meeting.hold_after(None)
        wait_for(lambda: meeting.jobs["hub"].log().count("has left") == 2, meeting.logs)
        other = {"resume": None, "max_steps": 12}
        refused = meeting.start("lima", model_output_dir="other", **other)
        assert refused.wait() == 2 and "start them with --overwrite" in refused.log()
        meeting.start_all(overwrite=True, **other)
        meeting.finish()
        assert meeting.summary("oslo")["steps"] == meeting.summary("lima")["steps"] == 12


def test_a_silent_site_is_left_out_and_comes_back_by_itself(rondo, data):
    split_rows(rondo, data / "train.txt")
    with Meeting(rondo, "ctr", CLICKS | LOCAL | {"max_steps": 10**9}, deadline=5) as meeting:
        lima, oslo = meeting.start_all()
        lima.wait_for_log("TRAIN")
        oslo.process.send_signal(signal.SIGSTOP)
        lima.wait_for_log("site oslo is absent")
        oslo.process.send_signal(signal.SIGCONT)
        lima.wait_for_log("site oslo is back")


def test_a_second_job_under_one_name_replaces_the_first(rondo):
    with Meeting(rondo, "ctr", SMALL | {"max_steps": 9}) as meeting:
        first = meeting.start("oslo", model_output_dir="first")
        first.wait_for_log("joined")
        first.log_path = first.log_path.rename(rondo.folder / "first.log")
        meeting.start("oslo")
        assert first.wait() == 2 and "a name of its own" in first.log()
        meeting.start("lima")
        meeting.finish()


def test_a_site_that_waits_can_be_stopped(rondo):
    with Meeting(rondo, "ctr", SMALL) as meeting:
        site = meeting.start("oslo")
        site.wait_for_log("waiting for 1 more site")
        site.process.send_signal(signal.SIGTERM)
        assert site.wait() == 75


def with_the_key(meeting, payload):
    """Sends bytes over TLS with the right key, and returns once the hub has hung up."""
    secret = (meeting.rondo.folder / "site.key").read_text().strip().split(":")[1]
    command = f"openssl s_client -quiet -tls1_3 -psk_identity rondo -psk {secret} -connect"
    result = subprocess.run(
        [*command.split(), meeting.address],
        input=payload,
        capture_output=True,
        timeout=60,
        check=False,
    )
    return result.stdout


def test_strangers_are_dropped_and_training_goes_on(rondo, data):
    needs("openssl", shutil.which("openssl"), "scripts/test.sh installs it")
    split_rows(rondo, data / "train.txt")
    with Meeting(rondo, "ctr", CLICKS | LOCAL) as meeting, contextlib.ExitStack() as sockets:
        host, port = meeting.address.split(":")

        def connect():
            return sockets.enter_context(socket.create_connection((host, port), timeout=60))

        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port), timeout=60)
        silent = [connect() for _ in range(600)]
        meeting.start("lima")
        for garbage in [b"GET / HTTP/1.0\r\n\r\n", b"\x16\x03\x01\xff\xff", os.urandom(4096)]:
            stranger = connect()
            with contextlib.suppress(ConnectionError):
                stranger.sendall(garbage)
                while stranger.recv(4096):
                    pass
        assert with_the_key(meeting, b"\xff\xff\xff\x7f" + bytes(100)) == b""
        assert b"malformed" in with_the_key(meeting, b"\x03\0\0\0\x09\x09\x09")
        assert b"version 99" in with_the_key(meeting, b"\x02\0\0\0\x00\x63")
        assert all(stranger.recv(1) == b"" for stranger in silent)
        meeting.start("oslo")
        meeting.finish()
        assert meeting.jobs["hub"].log().count("warning") < 10
    assert rondo.frozen("oslo") == undisturbed(rondo, CLICKS | LOCAL)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_KILL_RUNS", "1"))))
def test_a_run_finishes_through_random_kills(rondo, data, seed):
    """Each run has up to ten kills, from its start on. TEST_KILL_RUNS sets the number of runs."""
    dice = random.Random(seed)
    split_rows(rondo, data / "train.txt", 3)
    method = [{}, LOCAL, {"codec": "int8"}][seed % 3]
    flags = CLICKS | method | {"max_steps": 3000, "valid_data_path": data / "valid.txt"}
    with Meeting(rondo, "ctr", flags, sites=3, deadline=2) as meeting:
        meeting.start_all()
        for _ in range(10):
            time.sleep(dice.uniform(0, 0.4))
            name = dice.choice(["hub", *meeting.names])
            if meeting.jobs[name].process.poll() is not None:
                continue
            kill(meeting.jobs[name])
            time.sleep(dice.uniform(0, 0.1))
            meeting.start_hub() if name == "hub" else meeting.start(name)
        # A hub that was killed at the very end waits for a new run.
        assert np.isfinite(meeting.finish(with_hub=False)).all()
