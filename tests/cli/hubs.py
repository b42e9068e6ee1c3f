"""Runs a hub and its sites as separate jobs on the loopback address."""

import contextlib
import json
import re
import select
import socket
import socketserver
import threading

import numpy as np
from harness import ENVIRONMENT, Job, arrays_of, command_line, lines_of, metadata_of, wait_for

NAMES = ["lima", "oslo", "rome", "seoul"]


def split_rows(rondo, path, count=2, header=False):
    """Deals a file's rows to the sites in turn, into lima.txt, oslo.txt and so on."""
    rows = lines_of(path)
    for index, name in enumerate(NAMES[:count]):
        rondo.write(f"{name}.txt", rows[:header] + rows[header + index :: count])


def model_of(folder):
    """Returns the weights of the model that a finished run has chosen, as one array."""
    step = metadata_of(max(folder.glob("checkpoint-*.h5")))["training"]["model_step"]
    arrays = arrays_of(folder / f"checkpoint-{step:09}.h5")
    return np.concatenate([arrays[n].ravel() for n in sorted(arrays) if n.startswith("model/")])


def events_of(folder, kind):
    events = map(json.loads, lines_of(folder / "log.jsonl"))
    return [event for event in events if event["event"] == kind]


def kill(job):
    """Kills a job as a failing host would, and waits for its end."""
    job.__exit__()


class Gate(socketserver.ThreadingTCPServer):
    """Relays connections to the hub, and holds back what the sites send while `is_shut()`."""

    daemon_threads = True

    def __init__(self, hub_address, is_shut):
        super().__init__(("127.0.0.1", 0), None)
        self.hub_address, self.is_shut = hub_address.split(":"), is_shut
        self.address = "{}:{}".format(*self.server_address)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, site, _):
        with contextlib.suppress(OSError), socket.create_connection(self.hub_address) as hub:
            for end in [site, hub]:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                ready = select.select([hub] if self.is_shut() else [hub, site], [], [], 0.01)[0]
                for source in ready:
                    if not (data := source.recv(1 << 20)):
                        return
                    (site if source is hub else hub).sendall(data)


class Meeting(contextlib.ExitStack):
    """A key, a hub and sites. No process outlives the `with` block."""

    def __init__(self, rondo, task="ctr", flags=None, sites=2, **hub_flags):
        super().__init__()
        self.rondo, self.task, self.flags = rondo, task, flags or {}
        self.names = NAMES[:sites]
        self.hub_flags = {"key": "site.key", "sites": sites} | hub_flags
        self.address = "127.0.0.1:0"
        self.jobs = {}
        self.gate = None
        self.last_round = None
        if not (rondo.folder / "site.key").exists():
            rondo("site key --output site.key")

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.start_hub()
            undo.pop_all()
        return self

    def launch(self, name, command):
        log = self.rondo.folder / f"{name}.log"
        self.jobs[name] = self.enter_context(Job(command, self.rondo.folder, ENVIRONMENT, log))
        return self.jobs[name]

    def start_hub(self):
        hub = self.launch(
            "hub", command_line("site hub", 1, self.hub_flags | {"listen": self.address})
        )
        hub.wait_for_log("listening on")
        self.address = re.search(r"listening on (\S+)", hub.log())[1]
        return hub

    def start(self, name, ranks=1, **more):
        flags = {"hub": (self.gate or self).address, "key": "site.key", "site": name, "threads": 1}
        flags |= {"model_output_dir": name, "summary": f"{name}.json", "resume": True}
        words = f"{self.task} train"
        return self.launch(name, command_line(words, ranks, flags | self.flags | more))

    def start_all(self, **more):
        return [self.start(name, **more) for name in self.names]

    def rounds(self):
        paths = (self.rondo.folder / "hub").glob("round-*.hub")
        return max((int(path.stem.split("-")[-1]) + 1 for path in paths), default=0)

    def hold_after(self, last_round):
        """Stalls the run after about this many rounds, or with None lets it go on. The first call
        must come before any site starts."""
        self.last_round = last_round
        self.gate = self.gate or self.enter_context(Gate(self.address, self.is_held))

    def is_held(self):
        last_round = self.last_round
        return last_round is not None and self.rounds() >= last_round

    def wait_until_held(self):
        wait_for(lambda: self.is_held() or self.has_one_ended(), self.logs)
        assert self.is_held(), self.logs()

    def has_one_ended(self):
        return any(job.process.poll() is not None for job in self.jobs.values())

    def logs(self):
        return "\n".join(f"--- {name}\n{job.log()[-3000:]}" for name, job in self.jobs.items())

    def summary(self, name):
        return json.loads((self.rondo.folder / f"{name}.json").read_text())

    def finish(self, with_hub=True):
        """Checks that all jobs end well and with the same model, and returns its weights."""
        for name in self.names + ["hub"] * with_hub:
            wait_for(lambda name=name: self.jobs[name].process.poll() is not None, self.logs)
            assert self.jobs[name].wait() == 0, self.logs()
        first, *others = (model_of(self.rondo.folder / name) for name in self.names)
        assert all(np.array_equal(first, other) for other in others)
        return first
