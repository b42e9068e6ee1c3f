"""Models of tables: clicks, and any other label that is a class or a quantity."""

import functools
import os
from typing import Any, Unpack

import numpy as np

from rondo import _flags, _model
from rondo._execute import execute
from rondo._frames import Frame, is_list_of_rows, is_pandas, to_stream
from rondo._job import rank
from rondo._keywords import takes
from rondo._request import Request
from rondo._scorer import Scorer, encode_row
from rondo._training import train_model, training_request
from rondo._types import Array, StrPath, Tables, ValidationCallback

__all__ = ["Model", "train"]

# For a longer table, it pays to start `ctr infer`, which loads the model but uses all cores.
_MOST_ROWS_ON_ONE_THREAD = 20_000


def _is_list_of_tables(tables: Any) -> bool:
    return isinstance(tables, list | tuple) and not is_list_of_rows(tables)


def _add_frame(request: Request, keyword: str, frame: Frame) -> None:
    """The command takes a number for a position from 1, but a frame may have numbers as names."""
    if not request.frames:
        positions = {
            name: str(i) for i, name in enumerate(frame.column_names(), 1) if name.isdigit()
        }
        for flag, values in request.arguments.items():
            if flag.endswith(("-column", "-columns")):
                values[:] = [positions.get(value, value) for value in values]
    request.add_frame(keyword, frame)


def _add_tables(request: Request, keyword: str, name: str, tables: Any) -> None:
    several = _is_list_of_tables(tables)
    for number, table in enumerate(tables if several else [tables], 1):
        if isinstance(table, str | os.PathLike):
            request.add(keyword, table)
        else:
            title = f"<{name} {number}>" if several else f"<{name}>"
            _add_frame(request, keyword, Frame(title, to_stream(table)))


class Model(_model.Model):
    """A trained model of a table's labels. `train` and `rondo.load` return one."""

    @property
    def outputs(self) -> list[str]:
        """The name of each column that `predict` returns: a label's, or "label:class"."""
        return list(self._description["outputs"])

    @takes(_flags.CtrPredict)
    def predict(self, table: Tables, **flags: Unpack[_flags.CtrPredict]) -> Array:
        """Returns the predictions for each row of a table, in its order.

        A binary label gives P(click), and a quantity its value. With several classes or labels,
        the array has a column for each of `outputs`. A dict of cells is a table of one row. Any
        number of threads may predict at once.
        """
        rows: Any = table.to_dict() if is_pandas(table, "Series") else table  # type: ignore[union-attr]
        if not flags and (row := encode_row(rows)) is not None:
            return self._scorer.predict_row(row)
        frame = None
        if not isinstance(rows, str | os.PathLike) and not _is_list_of_tables(rows):
            frame = Frame("<table>", to_stream(rows))
            if not flags and frame.open()[1] <= _MOST_ROWS_ON_ONE_THREAD:
                return self._scorer.predict(frame)
        request = self._request("ctr infer", flags)
        if frame is None:
            _add_tables(request, "data_path", "table", rows)
        else:
            _add_frame(request, "data_path", frame)
        output = request.add_output("output", "predictions.npy")
        execute(request)
        return np.asarray(np.load(output))

    @takes(_flags.CtrTest)
    def test(self, table: Tables, **flags: Unpack[_flags.CtrTest]) -> dict[str, Any]:
        """Returns the loss and the scores on labelled rows, such as "auc" or "rmse"."""
        request = self._request("ctr test", flags)
        _add_tables(request, "data_path", "table", table)
        return _model.summary_of(request)

    @takes(_flags.CtrFreeze)
    def freeze(self, folder: StrPath, **flags: Unpack[_flags.CtrFreeze]) -> None:
        """Writes the model without its optimiser state, for serving from C++ or ONNX."""
        keywords = {**flags, "model_output_dir": folder}
        execute(self._request("ctr freeze", keywords, keyword="model_input_dir"))

    @functools.cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._path, len(self.outputs))


@takes(_flags.CtrTrain)
def train(
    table: Tables,
    valid: Tables | None = None,
    ranks: int = 1,
    *,
    per_rank: bool = False,
    callback: ValidationCallback | None = None,
    verbose: bool = True,
    **flags: Unpack[_flags.CtrTrain],
) -> Model:
    """Trains a model of a table's label, as `rondo ctr train` does.

    Parameters
    ----------
    table, valid
        The labelled rows for training, and any for early stopping. Each is a path, a table of
        pandas, Polars, DuckDB or Arrow, a dict of columns, or a list of paths or tables.
    ranks
        The number of processes on this machine. A script that mpirun or srun has started trains
        on that job's ranks instead, and all of them must make this call.
    per_rank
        In such a script, whether each rank's tables in memory are its own part of the rows.
    callback
        It receives the result of each validation. If it returns True, the run ends there.
    verbose
        Whether to show the log and a progress bar. Warnings are raised either way.
    """
    request = training_request("ctr train", flags)
    if per_rank and ranks > 1:
        raise ValueError("per_rank is for a script that a launcher has started, and not for ranks")
    suffix = " of rank {rank}" if per_rank else ""
    _add_tables(request, "train_data_path", f"table{suffix}", table)
    if valid is not None:
        _add_tables(request, "valid_data_path", f"valid{suffix}", valid)
    if per_rank:
        # The command fills in {rank}, as it does in a path, and then looks for the frame.
        frames, request.frames = request.frames.values(), {}
        for frame in frames:
            frame.name = frame.name.format(rank=rank())
            request.frames[frame.name] = frame
    return train_model(Model, request, ranks, callback, verbose)
