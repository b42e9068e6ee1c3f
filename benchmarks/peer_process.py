"""Keeps a baseline of gpu.py running between its turns, so that it starts and compiles only once.

The process prints a line of JSON after a first run that does not count. It then makes another run,
and prints another line, for each line that it reads. gpu_peer.py is that side of the exchange.
"""

import os
import select
import signal
import subprocess
import tempfile
import time
from typing import Self

from turns import PEER_ENVIRONMENT, Figures, last_json


class PeerFailure(Exception):
    """Says why a baseline gave no figures."""


class PeerProcess:
    def __init__(self, command: list[str]) -> None:
        self.errors = tempfile.TemporaryFile("w+")
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            env=os.environ | PEER_ENVIRONMENT,
            text=True,
            process_group=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.errors.close()

    def stop(self) -> None:
        """Ends the process with its compilers and loaders, which would slow the other runs."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def wait_until_ready(self, deadline: float) -> None:
        """Waits for the first run, at most until `time.monotonic()` reaches the deadline."""
        if not select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            self.stop()
            raise PeerFailure("it took too long to start (see --patience)")
        self.read_figures()

    def take_turn(self) -> Figures:
        print(file=self.process.stdin, flush=True)
        return self.read_figures()

    def read_figures(self) -> Figures:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return last_json(line)
        self.stop()
        self.errors.seek(0)
        raise PeerFailure("it failed:\n" + "".join(self.errors.readlines()[-15:]))
