"""Gives a function the keywords that _flags.py declares, and spells their values as flags."""

import difflib
import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, TypeVar

import numpy as np

from rondo._flags import KEYWORDS

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def declare(function: Any, flags: type, names: Iterable[str], has_defaults: bool = True) -> None:
    """Replaces `**flags` in a function's signature, and lists those keywords in its docstring."""
    wanted = set(names)
    rows = [row for row in KEYWORDS[flags] if row[0] in wanted]
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=default if has_defaults else None,
            annotation=kind,
        )
        for name, kind, default, _ in rows
    ]
    function.__signature__ = signature.replace(parameters=own + added)
    lines = [inspect.cleandoc(function.__doc__ or ""), "", "Other Parameters", "----------------"]
    for name, kind, default, text in rows:
        lines.append(f"{name} : {kind}" + ("" if default is None else f", default {default!r}"))
        lines += textwrap.wrap(text, 88, initial_indent="    ", subsequent_indent="    ")
    function.__doc__ = "\n".join(lines)


def refuse_unknown(function: str, given: Iterable[str], known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, list(known), 1)
            advice = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise TypeError(f"{function}() has no keyword {name!r}{advice}")


def takes(flags: type) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Decorates a function whose `**flags` are those of this TypedDict."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @functools.wraps(function)
        def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            refuse_unknown(function.__name__, keywords, known)
            return function(*arguments, **keywords)

        declare(checked, flags, flags.__annotations__)
        known = inspect.signature(checked).parameters
        return checked

    return decorate


def spell(value: Any) -> list[str]:
    """Returns the words that would follow a flag. A dict gives words such as fraud=10."""
    if value is None:
        return []
    if isinstance(value, bool | np.bool_):
        return ["true" if value else "false"]
    if isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
        return [os.path.expanduser(text) if text.startswith("~/") else text]
    if isinstance(value, Mapping):
        return [f"{key}={','.join(spell(item))}" for key, item in value.items()]
    if isinstance(value, Iterable):
        return [word for item in value for word in spell(item)]
    return [str(value)]
