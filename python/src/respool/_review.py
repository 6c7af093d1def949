"""After the tests: tells the proxy which exist and whose each session is, and prints what is left over."""

import os
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Protocol, cast

import pytest

from . import _proxy
from ._runs import Caller, Report, Run
from ._sessions import Node, fixtures_folder, parameters_in_name, session_of, settings_of

_FIELDS = ("sessions", "shared", "skippedSuites", "written", "unused")


class _Worker(Protocol):
    workeroutput: dict[str, tuple[dict[str, dict[str, list[object]]], list[str]]]


class _Terminal(Protocol):
    def write_line(self, line: str) -> None: ...


class Review:
    def __init__(self, config: pytest.Config, caller: Caller) -> None:
        self._config = config
        self._caller = caller
        self._files: dict[str, dict[str, list[object]]] = defaultdict(lambda: {name: [] for name in _FIELDS})
        self._lines: list[str] = []
        self._parameters: dict[str, list[tuple[str, str]]] = {}
        # Those that happened outside any test.
        self.problems: list[str] = []

    def add(self, node: Node, run: Run, report: Report) -> None:
        file, session = self._files[str(node.path)], report["session"]
        if not run.is_shared and run.mode["marksLeftovers"] and (report["used"] or report["obsolete"]):
            file["written"].append(session)
        if report["obsolete"]:
            file["unused"].append({"session": session, "files": report["obsolete"], "pruned": False})

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """This hears of the tests that `-k` and `-m` leave out, but not of those that `::` and `--lf` do."""
        file = self._files[str(item.path)]
        if not file["skippedSuites"]:
            folder = fixtures_folder(item)
            is_partial = self._config.getoption("lf", False) or any("::" in arg for arg in self._config.args)
            file["skippedSuites"].append(folder.rpartition("/")[0] if is_partial else folder)
        try:
            shared = settings_of(item).get("session")
        except _proxy.RespoolError:
            shared = None  # The test's own setup reports this.
        if isinstance(shared, str):
            file["shared"].append(shared)
        else:
            file["sessions"].append(session_of(item))
        if parameters := parameters_in_name(item):
            self._parameters[session_of(item)] = parameters

    def pytest_collection_finish(self) -> None:
        """Tells the proxy which tests there are, so that a renamed one can find its recordings."""
        files = [
            {
                "path": path,
                "name": Path(os.path.relpath(path, self._config.rootpath)).as_posix(),
                "sessions": file["sessions"],
                "skippedSuites": file["skippedSuites"],
            }
            for path, file in self._files.items()
        ]
        declaration = {"suite": self._caller.suite, "files": files, "parameters": self._parameters}
        try:
            self._caller.connection.call("suite/files", declaration)
        except _proxy.RespoolError as error:
            self.problems.append(str(error))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: _Worker) -> None:
        """An xdist worker is done. One that crashed has no output."""
        files, problems = getattr(node, "workeroutput", {}).get("respool", ({}, []))
        self.problems += problems
        for path, file in files.items():
            for name, values in file.items():
                self._files[path][name] += values

    # Inside xdist's wrapper, which sends a worker's output, and around the hooks that finish runs.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, None]:
        yield
        if hasattr(self._config, "workeroutput"):
            cast(_Worker, self._config).workeroutput["respool"] = (dict(self._files), self.problems)
            return
        if self._config.getoption("collectonly"):
            return
        body = _proxy.without_none(
            files=[{"path": path, "report": report} for path, report in self._files.items()],
            config=self._config.inipath and str(self._config.inipath),
            passed=session.exitstatus == pytest.ExitCode.OK and not self.problems,
        )
        try:
            call = self._caller.connection.call
            for reply in (call(f"suite/{self._caller.suite}/summary"), call("suite", body)):
                self._lines += cast(dict[str, list[str]], reply)["lines"]
        except _proxy.RespoolError as error:
            self.problems.append(str(error))
        if self.problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: _Terminal) -> None:
        failures = [f"FAIL outside any test: {problem}" for problem in dict.fromkeys(self.problems)]
        for line in [*self._lines, *failures]:
            terminalreporter.write_line(f"respool: {line}")
