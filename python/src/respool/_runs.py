"""The runs of this process.

Every base URL in the environment gets a tag, and each run claims the requests that carry it. So no HTTP
client is patched, and clients made at import, threads and child processes all follow the running test.
"""

import os
import re
import uuid
from collections.abc import Mapping
from typing import TypedDict, cast

from . import _proxy


class Problem(TypedDict):
    message: str


class Report(TypedDict):
    session: str
    whereabouts: str
    problems: list[Problem]
    used: list[str]
    obsolete: list[str]
    unusedStubs: list[str]


class Meaning(TypedDict):
    """What the proxy says that a mode means."""

    isOff: bool
    isOffline: bool
    marksLeftovers: bool


_ADDRESS_IN_PATH = re.compile(r"(/\.respool/https?/[^/:;]+(?:/t/[^/:;]+)?)[^:;]*")


class Caller:
    """This process, as the proxy tells it from others."""

    def __init__(self, url: str) -> None:
        self.tag = uuid.uuid4().hex
        self.root = re.sub(r"(/[sr]/[^/]+)?(/c/[^/]+)?$", "", url)
        self.url = f"{self.root}/c/{self.tag}"
        address = re.escape(self.root.partition("://")[2])
        to_proxy = re.compile(rf"^(\w+://{address})(/[sr]/[^/]+)?(/c/[^/]+)?(?=/|$)")
        self._untagged = {
            name: value
            for name, value in os.environ.items()
            if to_proxy.match(value) and not name.upper().endswith("_PROXY")
        }
        for name, value in self._untagged.items():
            os.environ[name] = to_proxy.sub(rf"\1/c/{self.tag}", value)
        # A proxy's URL has no path, so there the tag goes in its user name.
        interceptor = os.environ.get("RESPOOL_INTERCEPT_URL")
        self._proxies = {name: value for name, value in os.environ.items() if value == interceptor}
        for name, value in self._proxies.items():
            os.environ[name] = self._tagged_proxy(value)
        # MCP clients hand their servers little but PATH, so its last folder is the proxy's address too.
        if "PATH" in os.environ:
            os.environ["PATH"] = _ADDRESS_IN_PATH.sub(rf"\1/c/{self.tag}", os.environ["PATH"])
        # xdist's workers inherit this from the process that starts them.
        self.suite = os.environ.setdefault("RESPOOL_SUITE", self.tag)
        _proxy.pinned_url = self.url
        self.connection = _proxy.Connection(self.root)
        self.modes = cast(dict[str, Meaning], self.connection.call("suite/modes"))

    def _tagged_proxy(self, url: str) -> str:
        return re.sub(r"//respool(\.[rc]\.[\w-]+)*:", f"//respool.c.{self.tag}:", url)

    def go_offline(self) -> dict[str, str | None]:
        """Turns the guard on where the suite's own mode left it off, and gives the variables as they were."""
        if os.environ.get("RESPOOL_INTERCEPT_URL"):
            return {}
        variables = cast(dict[str, dict[str, str]], self.connection.call("guard"))["variables"]
        before = {name: os.environ.get(name) for name in variables}
        os.environ.update({name: self._tagged_proxy(value) for name, value in variables.items()})
        return before

    def changed_variables(self) -> list[str]:
        """The base URLs that led to the proxy, and now lead elsewhere."""
        return [name for name in self._untagged if self.tag not in os.environ.get(name, self.tag)]

    def close(self) -> None:
        os.environ.update(self._untagged | self._proxies)
        if "PATH" in os.environ:
            os.environ["PATH"] = os.environ["PATH"].replace(f"/c/{self.tag}", "")
        if self.suite == self.tag:
            os.environ.pop("RESPOOL_SUITE", None)
        _proxy.pinned_url = None
        self.connection.close()


class Run:
    """One pass over a session. It has the caller's requests until it finishes, or a later run opens."""

    def __init__(self, caller: Caller, options: Mapping[str, object]) -> None:
        body = {**options, "claim": caller.tag, "suite": caller.suite, "environment": dict(os.environ)}
        opened = cast(dict[str, str], caller.connection.call("runs", body))
        self.mode = caller.modes[opened["mode"]]
        self.is_shared = bool(options.get("pool"))
        self._caller = caller
        self._route = f"runs/{opened['id']}"
        self._shown: set[str] = set()
        self._replaced = caller.go_offline() if self.mode["isOffline"] else {}

    def report(self) -> Report:
        return cast(Report, self._caller.connection.call(self._route))

    def finish(self, *, passed: bool, partial: bool = False, skipped: bool = False) -> Report:
        for name, value in self._replaced.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        ending = {"passed": passed, "partial": partial, "skipped": skipped}
        return cast(Report, self._caller.connection.call(f"{self._route}/finish", ending))

    def new_problems(self, report: Report, *, with_unused_stubs: bool = False) -> list[str]:
        """The messages of the misses and other problems that this has not yet given."""
        messages = dict.fromkeys(problem["message"] for problem in report["problems"])
        if with_unused_stubs:
            messages.update(dict.fromkeys(report["unusedStubs"]))
        new = [message for message in messages if message not in self._shown]
        self._shown.update(new)
        return new
