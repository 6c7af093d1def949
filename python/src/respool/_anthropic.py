"""Leads the calls of Anthropic's clients for Bedrock to the proxy.

They ignore AWS's variable for an endpoint. A call is diverted once it is signed for Bedrock's own address, so
the proxy can send it on as it is.
"""

import os
import re
from collections.abc import Awaitable, Callable, MutableMapping
from functools import wraps
from types import ModuleType
from typing import Protocol
from urllib.parse import urlsplit

_BEDROCK = re.compile(r"https://bedrock-runtime\.[a-z\d-]+\.amazonaws\.(com|eu)(?=/)")
_CREDENTIALS = ("aws_access_key", "aws_secret_key", "aws_session_token", "aws_profile")


class _Url(Protocol):
    def join(self, url: str) -> "_Url": ...


class _Request(Protocol):
    url: _Url
    headers: MutableMapping[str, str]


class _Init(Protocol):
    def __call__(self, client: object, /, *args: object, **options: object) -> None: ...


def _divert(request: _Request) -> None:
    url, proxy = str(request.url), os.environ.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "")
    origin = _BEDROCK.match(url)
    if not origin or "/u/bedrock" not in proxy:
        return
    request.url = request.url.join(proxy + url[origin.end() :])
    request.headers.update({"host": urlsplit(proxy).netloc, "x-respool-diverted-from": url})


def _placeholder() -> str | None:
    token = os.environ.get("AWS_BEARER_TOKEN_BEDROCK", "")
    return token if token.startswith("respool-") else None


def _add_placeholder(client: object, request: _Request) -> bool:
    """An older client knows no tokens, and would look for keys that a replay must not need."""
    token = None if hasattr(client, "api_key") else _placeholder()
    if token:
        request.headers["authorization"] = f"Bearer {token}"
    return token is not None


def _preferring_keys_to_placeholder(init: _Init) -> _Init:
    """The client throws when it has a token, even a placeholder, beside credentials in code."""

    @wraps(init)
    def initialize(client: object, /, *args: object, **options: object) -> None:
        own = {name: options.pop(name, None) for name in _CREDENTIALS} if _placeholder() else {}
        init(client, *args, **options)
        # A profile's keys may have to be fetched, which a replay must not need.
        if own.get("aws_access_key"):
            vars(client).update(own, api_key=None)

    return initialize


def equip(module: ModuleType) -> None:
    plain, asynchronous = module.AnthropicBedrock, module.AsyncAnthropicBedrock
    sign: Callable[[object, _Request], None] = plain._prepare_request
    sign_async: Callable[[object, _Request], Awaitable[None]] = asynchronous._prepare_request

    def prepare(client: object, request: _Request) -> None:
        if not _add_placeholder(client, request):
            sign(client, request)
        _divert(request)

    async def prepare_async(client: object, request: _Request) -> None:
        if not _add_placeholder(client, request):
            await sign_async(client, request)
        _divert(request)

    plain._prepare_request, asynchronous._prepare_request = prepare, prepare_async
    for client_class in (plain, asynchronous):
        client_class.__init__ = _preferring_keys_to_placeholder(client_class.__init__)
