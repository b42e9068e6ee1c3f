"""What models of clicks and of graphs have in common: their files, and the report on their run."""

import functools
import html
import json
from dataclasses import dataclass
from typing import Any

from rondo._execute import execute
from rondo._folder import Folder
from rondo._request import Request
from rondo._types import StrPath


@dataclass(repr=False)
class Report:
    """The page of `rondo report`. A notebook shows it in place."""

    html: str

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles apart from the notebook's.
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def copy_model(source: StrPath) -> Folder:
    """Returns a private folder with a model's files."""
    folder = Folder()
    request = Request("copy model", {"model_path": source})
    request.add_private("output_dir", folder.path, folder)
    execute(request)
    return folder


class Model:
    """A trained model. It keeps its files in a temporary folder, until `save` copies them."""

    def __init__(self, files: Folder, summary: dict[str, Any] | None = None) -> None:
        self._files = files
        self._path = files.path
        #: The figures of `train --summary`, such as "validation_auc". A loaded model has none.
        self.summary = summary or {}

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Writes the files that the command would have, for `rondo.load` and `--model-path`.

        Another model in the folder is replaced only with `overwrite`, once the copy is complete.
        """
        execute(self._request("copy model", {"output_dir": folder, "overwrite": overwrite}))

    def report(self) -> Report:
        """Returns the page that plots the model's training run."""
        request = self._request("report", keyword="runs")
        page = request.add_output("output", "report.html")
        execute(request)
        return Report(page.read_text("utf-8"))

    def _request(self, command: str, flags: Any = None, keyword: str = "model_path") -> Request:
        request = Request(command, flags)
        request.add_private(keyword, self._path, self)
        return request

    @functools.cached_property
    def _description(self) -> dict[str, Any]:
        return dict(json.loads(execute(self._request("describe model"))))

    def __repr__(self) -> str:
        return f"<{type(self).__module__}.Model: {self._description['name']}>"

    def _repr_html_(self) -> str | None:
        return self.report()._repr_html_() if (self._path / "log.jsonl").exists() else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (copy_model(self._path), self.summary)


def summary_of(request: Request) -> dict[str, Any]:
    """Runs a `test` command, and returns what its --summary writes."""
    path = request.add_output("summary", "summary.json")
    execute(request)
    summary: dict[str, Any] = json.loads(path.read_text("utf-8"))
    del summary["model"]  # It names the temporary folder.
    return summary


def load(path: StrPath) -> Any:
    """Loads a run's folder, a checkpoint or a frozen model, which Python or the command wrote.

    The result is a `rondo.ctr.Model` or a `rondo.gnn.Model`. It has its own copy of the files, so
    later changes to those do not affect it.
    """
    from rondo import ctr, gnn

    files = copy_model(path)
    description = Model(files)._description
    model = (ctr.Model if description["kind"] == "ctr" else gnn.Model)(files)
    model._description = description
    return model
