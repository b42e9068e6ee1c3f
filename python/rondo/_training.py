"""Runs `ctr train` or `gnn train`, alone, on local ranks or across a launcher's job."""

import json
import operator
from typing import Any, TypeVar

from rondo._console import warn
from rondo._execute import execute
from rondo._folder import Folder
from rondo._job import current_job
from rondo._model import Model, copy_model
from rondo._request import Request
from rondo._types import ValidationCallback

Trained = TypeVar("Trained", bound=Model)
MOST_RANKS = 1024

# These folders stay until Python exits, since an exception has pointed the user to their files.
unfinished_runs: list[Folder] = []


def training_request(command: str, flags: Any) -> Request:
    start = flags.get("warm_start")
    if not isinstance(start, Model):
        return Request(command, flags)
    return start._request(command, {**flags, "warm_start": None}, keyword="warm_start")


def train_model(
    kind: type[Trained],
    request: Request,
    ranks: int,
    callback: ValidationCallback | None,
    verbose: bool,
) -> Trained:
    if not 1 <= operator.index(ranks) <= MOST_RANKS:
        raise ValueError(f"ranks: {ranks} is not a whole number from 1 to {MOST_RANKS}")
    job = current_job()
    if job is not None and ranks > 1:
        raise ValueError(
            "a script that a launcher has started trains on its ranks; leave ranks out"
        )
    named = request.arguments.get("model-output-dir")
    if not named and request.arguments.get("resume") == ["true"]:
        raise ValueError("resume needs the model_output_dir of the earlier run")
    run = Folder()
    if not named:
        request.add_private("model_output_dir", run.path, run)
    summary_path = request.add_output("summary", "summary.json")
    is_root = job is None or job.rank == 0
    try:
        execute(request, ranks=ranks, job=job, callback=callback, verbose=verbose and is_root)
    except TimeoutError as error:
        # A run that `max_seconds` has ended still has a model, if it got far enough to save one.
        if "and saved" not in str(error):
            raise
        warn("max_seconds has ended the run early, so the model is the best one so far")
    except ValueError as error:
        if str(run.path) in str(error):
            unfinished_runs.append(run)
        raise
    except KeyboardInterrupt as interrupt:
        if not named:
            unfinished_runs.append(run)
        folder = named[0] if named else str(run.path)
        interrupt.add_note(
            f"To go on, repeat the call with model_output_dir={folder!r}, resume=True."
        )
        raise

    if job is None:
        summary = json.loads(summary_path.read_text("utf-8"))
        return kind(copy_model(named[0]) if named else run, summary)
    # Only rank 0 has written any files.
    result: tuple[Folder, Any] = (run, {})
    if is_root:
        result = (
            copy_model(named[0] if named else run.path),
            json.loads(summary_path.read_bytes()),
        )
    return kind(*job.broadcast(result))
