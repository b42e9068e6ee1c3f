"""Runs a request in new processes on this machine, which mpirun starts if there are several.

Tables reach the processes as Arrow files, which they map into memory. Rank 0 reports events on its
standard output, as lines of JSON, and reads one byte from a named pipe in answer to each
validation. The end of that pipe asks it to stop, so no rank outlives its parent. Standard input
would not do, since Open MPI 5 does not pass its end on.
"""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path

from rondo import _installation
from rondo._folder import Folder
from rondo._frames import Frame
from rondo._job import current_job
from rondo._library import ERRORS
from rondo._request import Listener, OwnProcess, Request

RANK_SCRIPT = "from rondo._local_ranks import run_as_rank; run_as_rank()"
EVENT = b"rondo event: "
# With these variables, mpirun would take itself for a part of the job that started this process.
LAUNCHER_VARIABLES = ("OMPI_", "PMI_", "PMIX_", "PRTE_", "SLURM_")


def child_environment(folder: Path) -> dict[str, str]:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(LAUNCHER_VARIABLES)
    }
    _installation.prefer_own_mpi(environment)
    return environment | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        # Open MPI refuses to run as root by default, but root is the only user in many containers.
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_orte_tmpdir_base": str(folder),
        # Ranks on one machine need only shared memory, so the network's transports are turned off.
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
    }


class LocalRanks:
    def __init__(self, request: Request, ranks: int, listener: Listener) -> None:
        self._request = request
        self._listener = listener
        self._launcher: list[str] = []
        if ranks > 1:
            self._launcher = [_installation.find_mpirun(), "--oversubscribe", "--bind-to", "none"]
            self._launcher += ["--host", f"localhost:{ranks}", "-n", str(ranks)]
        self._folder = Folder()
        os.mkfifo(self._folder / "answers")
        self._answers = open(self._folder / "answers", "r+b", buffering=0)

    def execute(self) -> None:
        folder = self._folder
        with self._answers, open(folder / "errors", "w+b") as errors:
            self._write_request(folder)
            with subprocess.Popen(
                [*self._launcher, sys.executable, "-P", "-c", RANK_SCRIPT, folder.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=child_environment(folder.path),
                start_new_session=True,  # A terminal's Ctrl-C would make mpirun kill the ranks.
            ) as process:
                outcome = self._relay_events(process)
        if outcome is None:
            printed = (folder / "errors").read_text(errors="replace").strip()
            raise RuntimeError(f"the ranks ended with code {process.returncode}: {printed}")
        code, message = outcome
        if code != 0:
            raise ERRORS[code](message)

    def stop(self) -> None:
        self._answers.close()

    def _write_request(self, folder: Folder) -> None:
        request = self._request
        for number, frame in enumerate(request.frames.values()):
            import pyarrow

            batches = pyarrow.RecordBatchReader.from_stream(frame.stream)
            # Unlike Arrow's file format, this allows each batch its own dictionaries.
            with pyarrow.ipc.new_stream(str(folder / f"{number}.arrow"), batches.schema) as file:
                for batch in batches:
                    file.write_batch(batch)
        (folder / "request.json").write_text(
            json.dumps([request.command, request.arguments, list(request.frames)])
        )

    def _relay_events(self, process: subprocess.Popen[bytes]) -> tuple[int, str] | None:
        """Returns the command's exit code and message, unless the ranks have died without one."""
        outcome = None
        for line in process.stdout or ():
            if EVENT not in line:
                continue
            kind, content = json.loads(line.partition(EVENT)[2])
            if kind == "end":
                outcome = content
                continue
            ends_run = self._listener(kind, content)
            if kind == "validation":
                with contextlib.suppress(ValueError):  # `stop` has closed the pipe.
                    self._answers.write(b"1" if ends_run else b"0")
        return outcome


def read_request(folder: Path) -> Request:
    command, arguments, names = json.loads((folder / "request.json").read_text())
    request = Request(command, arguments)
    for number, name in enumerate(names):
        import pyarrow

        file = pyarrow.memory_map(str(folder / f"{number}.arrow"))
        request.frames[name] = Frame(name, pyarrow.ipc.open_stream(file))
    return request


def run_as_rank() -> None:
    folder, job = Path(sys.argv[1]), current_job()
    is_root = job is None or job.rank == 0
    answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def report(kind: str, content: object) -> bool:
        if not is_root:
            return False
        sys.stdout.buffer.write(EVENT + json.dumps([kind, content]).encode() + b"\n")
        sys.stdout.buffer.flush()
        return kind == "validation" and listening.is_alive() and answers.get() == b"1"

    def listen() -> None:
        # If the parent has closed the pipe already, a blocking `open` would wait for ever.
        pipe = os.open(folder / "answers", os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(pipe, True)
        while answer := os.read(pipe, 1):
            answers.put(answer)
        run.stop()
        answers.put(b"0")

    run = OwnProcess(read_request(folder), job, report)
    listening = threading.Thread(target=listen, daemon=True)
    if is_root:
        listening.start()
    try:
        run.execute()
        report("end", [0, ""])
    except tuple(ERRORS.values()) as error:
        code = next(code for code, kind in ERRORS.items() if isinstance(error, kind))
        report("end", [code, str(error)])
