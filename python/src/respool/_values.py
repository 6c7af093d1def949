"""Python values and exceptions, to JSON and back.

Agent SDKs show a result to the model with `str()`, so a replay must give `38.0` and not `38`. What JSON, or
the proxy's JavaScript, would alter is stored as `{"$python": <kind>, "value": ...}`.
"""

import ast
import dataclasses
import json
import math
import sys
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import cast
from uuid import UUID

from ._proxy import Json, RespoolError

_KIND = "$python"
_LARGEST_EXACT_INTEGER = 2**53


class NotJsonError(Exception):
    pass


def _loaded_class(module: str, name: str) -> type | None:
    """A recording is data, so nothing is imported for it."""
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found if isinstance(found, type) else None


def encode(value: object, path: str, simplify: Callable[[object], object] = lambda value: value) -> Json:
    """`simplify` may turn each value into plain data first."""
    value = simplify(value)
    if value is None or type(value) is bool or type(value) is str:
        return value
    if type(value) is int:
        return value if abs(value) < _LARGEST_EXACT_INTEGER else {_KIND: "int", "value": str(value)}
    if type(value) is float:
        is_exact = math.isfinite(value) and not value.is_integer()
        return value if is_exact else {_KIND: "float", "value": repr(value)}
    if type(value) is list or type(value) is tuple:
        entries = [encode(entry, f"{path}[{index}]", simplify) for index, entry in enumerate(value)]
        return entries if type(value) is list else {_KIND: "tuple", "value": entries}
    if type(value) is dict:
        fields = {key: encode(entry, f"{path}[{key!r}]", simplify) for key, entry in value.items()}
        # JavaScript moves keys that are numbers to the front.
        if all(type(key) is str and not key.isdigit() and key != _KIND for key in fields):
            return fields
        pairs: Json = [[encode(key, f"a key of {path}", simplify), entry] for key, entry in fields.items()]
        return {_KIND: "dict", "value": pairs}
    kind = type(value)
    if hasattr(value, "model_dump") and _loaded_class(kind.__module__, kind.__qualname__) is kind:
        dumped = value.model_dump(mode="json", by_alias=True, round_trip=True)
        return {
            _KIND: "model",
            "module": kind.__module__,
            "type": kind.__qualname__,
            "value": encode(dumped, path),
        }
    raise NotJsonError(f"{path} is of type {type(value).__name__}")


def decode(stored: Json) -> object:
    match stored:
        case {"$python": "int", "value": str(text)}:
            return int(text)
        case {"$python": "float", "value": str(text)}:
            return float(text)
        case {"$python": "tuple", "value": list(entries)}:
            return tuple(map(decode, entries))
        case {"$python": "dict", "value": list(pairs)}:
            return {decode(key): decode(entry) for key, entry in cast(list[list[Json]], pairs)}
        case {"$python": "model", "module": str(module), "type": str(name), "value": fields}:
            validate = getattr(_loaded_class(module, name), "model_validate_json", None)
            if not validate:
                raise RespoolError(
                    f"A tool's recording holds a {module}.{name}, and no such model is imported. "
                    "Import it, or give the tool a new version and record again."
                )
            return validate(json.dumps(decode(fields)))
        case list():
            return [decode(entry) for entry in stored]
        case dict():
            return {key: decode(entry) for key, entry in stored.items()}
    return stored


def value_of_text(text: str) -> object:
    """The result that a model was given as this text. It prints as that text again, as SDKs print it."""
    try:
        value: object = json.loads(text)
    except ValueError:
        try:
            value = ast.literal_eval(text) if text.startswith(("{", "[")) else text
        except (ValueError, SyntaxError, TypeError, RecursionError):
            return text
    if not isinstance(value, dict | list) or str(value) == text:
        return value

    def same_text(_: object) -> str:
        return text

    return cast(object, type(type(value).__name__, (type(value),), {"__str__": same_text})(value))


def simplify_argument(value: object) -> object:
    """Arguments are only compared and never restored, so the types that SDKs parse them into can be plain."""
    if type(value) is float and value.is_integer():
        return int(value)
    if type(value) is tuple:
        return list(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time | Decimal | PurePath | UUID):
        return str(value)
    if isinstance(value, type):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dump() if (dump := getattr(value, "model_dump", None)) else value


def encode_or_none(value: object) -> Json:
    try:
        return encode(value, "", simplify_argument)
    except (NotJsonError, RecursionError):
        return None


def _causes(error: BaseException, left: int = 5) -> list[Json]:
    """What lies behind an error: an HTTP client's response, or its cause. It may show an outage."""
    status = getattr(vars(error).get("response"), "status_code", None)
    if isinstance(status, int):
        return [{"status": int(status)}]
    cause = error.__cause__
    return [] if cause is None or left == 0 else [{"type": type(cause).__name__}, *_causes(cause, left - 1)]


def encode_error(error: Exception) -> Json:
    """The class, the text and the attributes that apps branch on. The traceback names one machine's paths."""
    encoded: dict[str, Json] = {
        "message": str(error),
        "type": type(error).__name__,
        "module": type(error).__module__,
        "args": [encode_or_none(argument) for argument in error.args],
        "fields": {name: encode_or_none(value) for name, value in vars(error).items()},
    }
    if causes := _causes(error):
        encoded["causes"] = causes
    return encoded


def decode_error(stored: dict[str, Json]) -> Exception:
    """The class's constructor is not called, since it may take other arguments than those in `args`."""
    name, message = str(stored.get("type", "Exception")), str(stored["message"])
    found = _loaded_class(str(stored.get("module", "builtins")), name)
    kind = found if found and issubclass(found, Exception) else type(name, (Exception,), {})
    arguments = cast(list[object], decode(stored.get("args", [message])))

    def build(kind: type[Exception]) -> Exception:
        error = kind.__new__(kind, *arguments)
        if isinstance(error, OSError):
            OSError.__init__(error, *arguments)
        vars(error).update(cast(dict[str, object], decode(stored.get("fields", {}))))
        return error

    def same_text(_: object) -> str:
        return message

    try:
        error = build(kind)
        return error if str(error) == message else build(type(name, (kind,), {"__str__": same_text}))
    except Exception:
        # Some classes, such as pydantic's, cannot be made without their constructor.
        return cast(Exception, type(name, (Exception,), {})(message))
