"""Finding and calling the proxy."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import TypeAlias
from urllib.parse import urlsplit

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"

# Set by the pytest plugin, so that a test which clears the environment does not run its tools for real.
pinned_url: str | None = None


class RespoolError(Exception):
    """A miss, or another failure of respool's own. The message names the cause and the remedy."""


def find_url() -> str | None:
    """The proxy's URL without `/v1`, or None in production."""
    url = pinned_url or os.environ.get("RESPOOL_URL")
    return re.sub(r"(/v1)?/?$", "", url) if url else None


def call(url: str, route: str, body: Mapping[str, object] | None = None) -> object:
    """Calls one of the proxy's own routes: a POST when there is a body."""
    parts = urlsplit(url)
    # Not urllib, which would ask the user's HTTP_PROXY for a loopback address.
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    method, sent = ("GET", None) if body is None else ("POST", json.dumps(body, default=repr).encode())
    try:
        with closing(connect(parts.netloc)) as connection:
            connection.request(method, f"{parts.path}/_respool/{route}", sent)
            response = connection.getresponse()
            reply = json.load(response)
    except (OSError, HTTPException, ValueError) as error:
        raise RespoolError(
            f"Cannot reach respool at {parts.netloc or url}: {error}. Start it, or unset RESPOOL_URL. "
            "If a mock blocks the network, let that address through."
        ) from None
    if response.status != 200:
        raise RespoolError(reply["error"]["message"])
    return reply


def without_none(**fields: object) -> dict[str, object]:
    """To the proxy `null` is a value."""
    return {name: value for name, value in fields.items() if value is not None}
