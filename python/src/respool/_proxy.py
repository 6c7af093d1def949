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


class Connection:
    """Stays open between calls, so it works on while a test blocks new sockets."""

    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        # Not urllib, which would ask the user's HTTP_PROXY for a loopback address.
        kind = HTTPSConnection if self._address.scheme == "https" else HTTPConnection
        self._http = kind(self._address.netloc)

    def call(self, route: str, body: Mapping[str, object] | None = None) -> object:
        """Calls one of the proxy's own routes: a POST when there is a body."""
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body, default=repr).encode())
        is_reused = self._http.sock is not None
        try:
            self._http.request(method, f"{self._address.path}/_respool/{route}", sent)
            response = self._http.getresponse()
            reply = json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            self.close()
            # The proxy closed this idle connection during a long test.
            if is_reused and isinstance(error, ConnectionError):
                return self.call(route, body)
            raise RespoolError(
                f"Cannot reach respool at {self._address.netloc}: {error}. Start it, or unset RESPOOL_URL. "
                "If a mock blocks the network, let that address through."
            ) from None
        except BaseException:
            # Ctrl-C or a test's timeout leaves a reply unread.
            self.close()
            raise
        if response.status != 200:
            raise RespoolError(reply["error"]["message"])
        return reply

    def close(self) -> None:
        self._http.close()


def call(url: str, route: str, body: Mapping[str, object] | None = None) -> object:
    """One call on a connection of its own, for code that may run in any thread."""
    with closing(Connection(url)) as connection:
        return connection.call(route, body)


def without_none(**fields: object) -> dict[str, object]:
    """To the proxy `null` is a value."""
    return {name: value for name, value in fields.items() if value is not None}
