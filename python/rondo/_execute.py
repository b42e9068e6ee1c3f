"""Runs a request on a thread of its own, while the caller's thread shows its progress.

That leaves the caller free to take Ctrl-C and to run callbacks. It also confines OpenMP's threads
and the processor's floating-point flags to a thread that ends with the command.
"""

import json
import queue
import threading

from rondo._console import Console
from rondo._job import Job
from rondo._local_ranks import LocalRanks
from rondo._request import OwnProcess, Request
from rondo._types import ValidationCallback

# After Ctrl-C, a command has this long to save and end. Otherwise it does so in the background.
SECONDS_TO_STOP = 0.7
SECONDS_BETWEEN_POLLS = 0.05


class Events:
    """Carries events from the command's thread to the caller's, and the answers back."""

    def __init__(self) -> None:
        self.pending: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.is_abandoned = False

    def post(self, kind: str, text: str) -> bool:
        if self.is_abandoned:
            return False
        self.pending.put((kind, text))
        return kind == "validation" and self.answers.get()

    def take(self) -> tuple[str, str]:
        # A wait without a limit would miss a signal that another thread has received.
        while True:
            try:
                return self.pending.get(timeout=SECONDS_BETWEEN_POLLS)
            except queue.Empty:
                continue

    def abandon(self) -> None:
        self.is_abandoned = True
        self.answers.put(False)


def execute(
    request: Request,
    *,
    ranks: int = 1,
    job: Job | None = None,
    callback: ValidationCallback | None = None,
    verbose: bool = False,
) -> str:
    """Returns what the command would print to standard output."""
    events = Events()
    # A memory budget is for a whole process, so the caller's own memory must not count.
    has_budget = job is None and "memory-budget" in request.arguments
    run: LocalRanks | OwnProcess
    if ranks > 1 or has_budget:
        run = LocalRanks(request, ranks, events.post)
    else:
        run = OwnProcess(request, job, events.post)
    errors: list[Exception] = []

    def work() -> None:
        try:
            run.execute()
        except Exception as error:
            errors.append(error.with_traceback(None))
        events.post("end", "")

    thread = threading.Thread(target=work, name=f"rondo {request.command}")
    console = Console(verbose)
    output = ""
    thread.start()
    try:
        for kind, text in iter(events.take, ("end", "")):
            if kind == "log":
                console.log(text)
            elif kind == "status":
                console.status(text)
            elif kind == "output":
                output += text
                console.log(text.rstrip())
            else:
                events.answers.put(callback is not None and bool(callback(json.loads(text))))
        thread.join()
    except BaseException:
        run.stop()
        events.abandon()
        thread.join(SECONDS_TO_STOP)
        raise
    finally:
        console.close()
    if errors:
        raise errors.pop()
    return output
