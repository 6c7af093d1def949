"""A botocore plugin, which `respool run` turns on.

A request does not hold all that the proxy needs to send it on: a token names no region, and a signature for
the proxy's address is worthless at Bedrock's. So each Bedrock client tells the proxy its region and its
secret key.
"""

import os
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from typing import Protocol
from urllib.parse import urlsplit


class _Credentials(Protocol):
    method: str
    secret_key: str


class _Request(Protocol):
    headers: MutableMapping[str, str | bytes]


class _Events(Protocol):
    def register(self, event_name: str, handler: Callable[[_Request], None] | Callable[[], str]) -> None: ...


class _Meta(Protocol):
    endpoint_url: str
    region_name: str
    events: _Events


class _Client(Protocol):
    meta: _Meta

    def _get_credentials(self) -> _Credentials | None: ...


def _prefer_keys_to_placeholder(client: _Client) -> None:
    """botocore prefers any token, even a placeholder, to the app's keys."""

    def choose_signature(**_: object) -> str:
        return "v4"

    credentials = client._get_credentials()
    if not credentials or not os.environ.get("AWS_BEARER_TOKEN_BEDROCK", "").startswith("respool-"):
        return
    # Bedrock's management API reads the token too, and its calls do not come to the proxy.
    client.meta.events.register("choose-signer.bedrock", choose_signature)
    # Other keys may have to be fetched, which a replay must not need.
    if credentials.method == "explicit":
        client.meta.events.register("choose-signer.bedrock-runtime", choose_signature)


def initialize_client_plugin(client: _Client) -> None:
    _prefer_keys_to_placeholder(client)
    endpoint = urlsplit(client.meta.endpoint_url)
    proxy = urlsplit(os.environ.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", ""))
    if endpoint.netloc != proxy.netloc or "/u/bedrock" not in endpoint.path:
        return
    credentials = client._get_credentials()

    # botocore has logged the request by now, so its log shows no secret.
    def tell(request: _Request, **_: object) -> None:
        request.headers["x-respool-region"] = client.meta.region_name
        is_signed = "X-Amz-Date" in request.headers
        # The secret key never leaves this machine.
        if credentials and is_signed and endpoint.hostname in ("127.0.0.1", "localhost", "::1"):
            # aiobotocore gives credentials that expire only to a coroutine.
            with suppress(NotImplementedError):
                request.headers["x-respool-secret-access-key"] = credentials.secret_key

    client.meta.events.register("before-send", tell)
