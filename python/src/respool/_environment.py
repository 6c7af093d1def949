"""Tells the proxy of each variable that a test sets, since it may hold a secret."""

import os
import sys
import threading
from contextlib import suppress

from . import _proxy
from ._runs import Caller


def report_new_variables(caller: Caller) -> None:
    """No HTTP client is patched, so a variable is reported when it is set, before a call can use it."""
    owner = (os.getpid(), threading.get_ident())

    def on_event(event: str, arguments: tuple[object, ...]) -> None:
        # An audit hook cannot be removed, so it goes quiet once the caller has closed.
        if event != "os.putenv" or _proxy.pinned_url != caller.url:
            return
        name, value = (os.fsdecode(text) if isinstance(text, bytes) else str(text) for text in arguments)
        if name == "PYTEST_CURRENT_TEST":
            return
        body = {"environment": {name: value}, "tag": caller.tag}
        # A test that blocks the network must still be able to set a variable.
        with suppress(Exception):
            if (os.getpid(), threading.get_ident()) == owner:
                caller.connection.call("secrets", body)
            else:
                _proxy.call(caller.root, "secrets", body)

    sys.addaudithook(on_event)
