"""Written replies."""

import json
import math
from collections.abc import Mapping

from . import _proxy
from ._proxy import RespoolError, without_none


def stub(reply: Mapping[str, object], *, when: str | None = None, times: float | None = None) -> None:
    """Answers a model call of the running test. `when` is text that the request holds."""
    url = _proxy.find_url()
    if not url:
        raise RespoolError("stub() found no proxy. Start with: npx respool run -- <your command>")
    if not isinstance(when, str | None):
        raise RespoolError("A stub's `when` must be text that the request holds.")
    body = without_none(reply=reply, when=when, times="unlimited" if times == math.inf else times)
    try:
        json.dumps(body, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise RespoolError(f"A stub must be made of what JSON can hold: {error}.") from None
    _proxy.call(url, "stubs", body)
