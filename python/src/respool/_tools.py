"""`replay_tool`: a function's executions, recorded beside the model's calls."""

import functools
import inspect
import os
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import ParamSpec, Protocol, TypeVar, cast, overload

from . import _proxy, _values
from ._proxy import Json, RespoolError, without_none

P = ParamSpec("P")
T = TypeVar("T")

# Tells this process from the next, so that the proxy does not take a poll for a rerun of the app.
_CALLER = uuid.uuid4().hex


class _Function(Protocol):
    def __call__(self, *args: object, **kwargs: object) -> object: ...


class _Decorator(Protocol):
    def __call__(self, fn: Callable[P, T], /) -> Callable[P, T]: ...


# What agent frameworks pass beside a tool's arguments. It differs on every call and is no input.
_CONTEXTS = {
    ("agents", "RunContextWrapper"),
    ("pydantic_ai", "RunContext"),
    ("mcp", "Context"),
    ("fastmcp", "Context"),
}

_running_tool: ContextVar[str | None] = ContextVar("respool_running_tool", default=None)


def _is_context(value: object) -> bool:
    return any((kind.__module__.split(".")[0], kind.__name__) in _CONTEXTS for kind in type(value).__mro__)


def _is_default(value: object, parameter: inspect.Parameter) -> bool:
    """Both are compared as JSON, since `==` on an arbitrary object may raise."""
    if parameter.default is parameter.empty:
        return False
    return _values.encode_or_none(value) == _values.encode_or_none(parameter.default)


@dataclass(frozen=True)
class _Tool:
    fn: _Function
    name: str
    key: _Function | None
    version: str | None

    def describe(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        """By parameter name, so that it does not matter how an argument was passed."""
        bound = inspect.signature(self.fn).bind(*args, **kwargs)
        given = set(bound.arguments)
        bound.apply_defaults()
        arguments = {
            name: value
            for index, (name, value) in enumerate(bound.arguments.items())
            if not (index == 0 and name in ("self", "cls"))
            and not _is_context(value)
            and (name in given or _values.encode_or_none(value) is not None)
        }
        try:
            counted = self.key(*args, **kwargs) if self.key else arguments
        except Exception as error:
            return {"problem": f"The {self.name} tool's key callback raised {error!r}."}
        try:
            encoded = _values.encode(counted, "key" if self.key else "input", _values.simplify_argument)
        except (_values.NotJsonError, RecursionError) as error:
            return self.refusal(error, "Give it a key callback that returns what counts, as plain data.")
        parameters = bound.signature.parameters
        defaulted = [name for name, value in arguments.items() if _is_default(value, parameters[name])]
        described = without_none(defaulted=defaulted or None)
        if self.key:
            return {"key": encoded, **described, **without_none(input=_values.encode_or_none(arguments))}
        return {"input": encoded, **described}

    @property
    def returns_text(self) -> bool:
        return inspect.signature(self.fn).return_annotation in (str, "str")

    def refusal(self, error: Exception, remedy: str) -> dict[str, object]:
        cause = "a value holds itself" if isinstance(error, RecursionError) else error
        return {
            "problem": f"The {self.name} tool cannot be recorded: {cause}, which JSON cannot hold. {remedy}"
        }


class _Execution:
    """One call of a tool: looked up as it is made, then replayed or recorded."""

    def __init__(self, url: str, tool: _Tool, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self._url, self._tool = url, tool
        body = without_none(
            name=tool.name, version=tool.version, caller=_CALLER, environment=dict(os.environ)
        )
        self._decision = cast(
            dict[str, Json], _proxy.call(url, "tools/begin", body | tool.describe(args, kwargs))
        )
        self.is_replayed = self._decision["action"] == "replay"

    def replay(self) -> object:
        if isinstance(error := self._decision.get("error"), dict):
            raise _values.decode_error(error)
        if isinstance(text := self._decision.get("text"), str):
            return text if self._tool.returns_text else _values.value_of_text(text)
        return _values.decode(self._decision.get("output"))

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _running_tool.set(self._tool.name)
        try:
            yield
        except Exception as error:
            self._end({"error": _values.encode_error(error)})
            raise
        except BaseException:
            self._end({"cancelled": True})
            raise
        finally:
            _running_tool.reset(token)

    def record(self, output: object) -> object:
        try:
            self._end({"output": _values.encode(output, "result")})
        except (_values.NotJsonError, RecursionError) as error:
            self._end(self._tool.refusal(error, "Return plain data or a pydantic model."))
        return output

    def _end(self, fields: dict[str, object]) -> None:
        _proxy.call(self._url, "tools/end", {"ticket": self._decision["ticket"], **fields})


def _wrap(tool: _Tool) -> _Function:
    fn = tool.fn

    def begin(args: tuple[object, ...], kwargs: dict[str, object]) -> _Execution | None:
        url = _proxy.find_url()
        # A replay skips a tool's calls to itself, so their recordings would go to later calls.
        return _Execution(url, tool, args, kwargs) if url and _running_tool.get() != tool.name else None

    def call(*args: object, **kwargs: object) -> object:
        execution = begin(args, kwargs)
        if not execution:
            return fn(*args, **kwargs)
        if execution.is_replayed:
            return execution.replay()
        with execution.running():
            output = fn(*args, **kwargs)
        return execution.record(output)

    async def call_async(*args: object, **kwargs: object) -> object:
        execution = begin(args, kwargs)
        if not execution:
            return await cast(Awaitable[object], fn(*args, **kwargs))
        if execution.is_replayed:
            return execution.replay()
        with execution.running():
            output = await cast(Awaitable[object], fn(*args, **kwargs))
        return execution.record(output)

    wrapper: _Function = call_async if inspect.iscoroutinefunction(fn) else call
    return functools.wraps(fn)(wrapper)


@overload
def replay_tool(
    fn: Callable[P, T], /, *, name: str | None = None, key: object = None, version: str | None = None
) -> Callable[P, T]: ...
@overload
def replay_tool(*, name: str | None = None, key: object = None, version: str | None = None) -> _Decorator: ...
def replay_tool(
    fn: object = None, /, *, name: str | None = None, key: object = None, version: str | None = None
) -> object:
    """Records and replays a function's executions. With no proxy it just calls the function.

    `name` defaults to the function's. `key` is called with the tool's arguments, and returns what counts in
    their place. A new `version` retires the tool's recordings.
    """
    if fn is None:
        return functools.partial(replay_tool, name=name, key=key, version=version)
    name = name or getattr(fn, "__name__", None)
    if not callable(fn) or not name or not (key is None or callable(key)):
        raise RespoolError(
            "Write @replay_tool or @replay_tool(name=text, key=function, version=text) right above the def, "
            "below a decorator such as @function_tool."
        )
    return _wrap(_Tool(fn, name, key, version))
