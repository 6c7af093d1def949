"""The pytest hooks that open and finish runs."""

import os
import shlex
import subprocess
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol, TypeVar

import pytest

from ._proxy import RespoolError, without_none
from ._review import Review
from ._runs import Caller, Run
from ._sessions import (
    IMPORT_SESSION,
    Node,
    fixture_session,
    fixtures_behind,
    names_in_file,
    path_from,
    session_of,
    settings_of,
)

T_co = TypeVar("T_co", covariant=True)


class _Outcome(Protocol[T_co]):
    @property
    def excinfo(self) -> object: ...
    def get_result(self) -> T_co: ...


_RUN = pytest.StashKey[Run]()
_PASSED = pytest.StashKey[bool]()
_SKIPPED = pytest.StashKey[bool]()
_PARTIAL = pytest.StashKey[bool]()


def _fail(report: pytest.TestReport, problems: list[str]) -> None:
    """Neither `xfail` nor a `skip()` in an `except` block may turn a miss into a success."""
    own_failure = [report.longreprtext] if report.failed else []
    report.outcome = "failed"
    report.longrepr = "\n\n".join([*problems, *own_failure])
    vars(report).pop("wasxfail", None)


def _name_session(report: pytest.TestReport, run: Run) -> None:
    """Tells the reader of a failure where to see what the model said."""
    if report.failed and (so_far := run.report())["used"]:
        report.sections.append(("respool", so_far["whereabouts"]))


class Recorder:
    def __init__(self, config: pytest.Config, caller: Caller) -> None:
        self._config = config
        self._caller = caller
        self._review = Review(config, caller)
        config.pluginmanager.register(self._review, "respool-review")
        self._bypassed: list[str] = []
        self._test: pytest.Item | None = None
        self._has_body_just_ended = False
        self._fixture_problems: list[str] = []
        self._parametrized_fixtures: set[str] = set()
        # One session for all files, since a module that several import runs in whichever comes first.
        self._import_run = self._open(IMPORT_SESSION, {"pool": True})

    def _open(self, session: str, settings: dict[str, object]) -> Run:
        options = {"session": session, "pool": "session" in settings, **settings}
        try:
            return Run(self._caller, options | without_none(remedy=self._remedy(settings)))
        except RespoolError as error:
            raise RespoolError(str(error).replace("body for /_respool/runs", "respool marker")) from None

    def _name_of(self, fixture: "pytest.FixtureDef[object]") -> str:
        return f"{self._caller.tag} {fixture.argname} {fixture.baseid}"

    def _within(self, names: Iterable[str]) -> list[str]:
        """The fixtures whose writes a run inherits. They are sorted, as a filter may change their order."""
        return sorted({self._name_of(fixture) for fixture in fixtures_behind(self._test, names)})

    def _remedy(self, settings: dict[str, object]) -> str | None:
        """The command that records the running test, or before the first, all of them."""
        command = os.environ.get("RESPOOL_PYTEST_COMMAND")
        if not command:
            return None
        words = list(self._config.invocation_params.args)
        if self._test:
            given = self._config.known_args_namespace
            file = path_from(self._config.invocation_params.dir, self._test)
            words = [
                *(["-c", given.inifilename] if given.inifilename else []),
                *(["--rootdir", given.rootdir] if given.rootdir else []),
                "::".join([file, *names_in_file(self._test)]),
            ]
        chosen = (settings.get("mode"), settings.get("toolMode"))
        pinned = [name for name, mode in self._caller.modes.items() if name in chosen and mode["isOffline"]]
        advice = f' (first remove "{pinned[0]}" from its respool marker)' if pinned else ""
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return f"{command} {join(words)}".rstrip() + advice

    def pytest_collection_finish(self) -> None:
        self._bypassed = self._caller.changed_variables()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._test = item
        run = item.stash[_RUN] = self._open(
            session_of(item), {**settings_of(item), "within": self._within(getattr(item, "fixturenames", ()))}
        )
        item.stash[_PASSED] = True
        # pytest-rerunfailures counts attempts here. The others may have made other calls.
        item.stash[_PARTIAL] = getattr(item, "execution_count", 1) > 1
        if self._bypassed and not run.mode["isOff"]:
            pytest.fail(
                f"{' and '.join(self._bypassed)} changed as the tests were imported, so calls would go round "
                "respool. Give that URL as --upstream, or mark tests that need no recording with "
                '@pytest.mark.respool(mode="off").',
                pytrace=False,
            )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, None]:
        yield
        self._has_body_just_ended = True

    # First, so that it has the last word on the report.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, _Outcome[pytest.TestReport], None]:
        report = (yield).get_result()
        run = item.stash.get(_RUN, None)
        # A subtest's report looks like the test's own here, but it does not follow the end of the body.
        is_subtest = report.when == "call" and not self._has_body_just_ended
        self._has_body_just_ended = False
        if not run:
            return
        if is_subtest:
            item.stash[_PASSED] &= not report.failed
            item.stash[_PARTIAL] |= report.skipped
            _name_session(report, run)
            return
        item.stash[_PASSED] &= report.passed
        if report.when == "setup" and report.passed:
            return
        problems, self._fixture_problems = self._fixture_problems, []
        if report.when == "teardown":
            del item.stash[_RUN]
            passed = item.stash[_PASSED] and not problems
            problems += self._finish(run, item, passed=passed, partial=item.stash[_PARTIAL])
        else:
            item.stash[_SKIPPED] = report.skipped and not hasattr(report, "wasxfail")
            # Found at teardown, an unused stub would be an error beside a test that passed.
            problems += run.new_problems(run.report(), with_unused_stubs=not item.stash[_SKIPPED])
            _name_session(report, run)
        if problems:
            item.stash[_PASSED] = False
            _fail(report, problems)

    def _finish(self, run: Run, node: Node, *, passed: bool, partial: bool = False) -> list[str]:
        # `--setup-only` and `--setup-plan` leave bodies out, so they cannot show that a recording is unused.
        runs_bodies = not self._config.getoption("setuponly", False)
        report = run.finish(
            passed=passed and runs_bodies, partial=partial, skipped=node.stash.get(_SKIPPED, False)
        )
        self._review.add(node, run, report)
        return run.new_problems(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[object]", request: pytest.FixtureRequest
    ) -> Generator[None, _Outcome[object], None]:
        """A fixture that outlives a test gets sessions of its own, so that any of its tests can run alone."""
        if request.scope == "function":
            yield
            return
        node: Node = request.node
        session = fixture_session(fixturedef, node)
        settings = settings_of(node)
        if hasattr(request, "param") or self._parametrized_fixtures.intersection(fixturedef.argnames):
            self._parametrized_fixtures.add(fixturedef.argname)
        # With parameters or workers it is set up several times, and each may make other calls.
        if fixturedef.argname in self._parametrized_fixtures or hasattr(self._config, "workerinput"):
            settings["pool"] = True

        @contextmanager
        def recorded_teardown() -> Iterator[None]:
            # What it calls depends on which tests ran.
            run = self._open(f"{session} (teardown)", {**settings, "pool": True})
            yield
            self._fixture_problems += self._finish(run, node, passed=not request.session.testsfailed)

        # Finalizers run last first, so these two surround the fixture's own.
        teardown = ExitStack()
        request.addfinalizer(teardown.close)
        name = self._name_of(fixturedef)
        within = [other for other in self._within(fixturedef.argnames) if other != name]
        run = self._open(session, {**settings, "setsUp": name, "within": within})
        outcome = yield
        self._fixture_problems += self._finish(run, node, passed=outcome.excinfo is None)
        request.addfinalizer(lambda: teardown.enter_context(recorded_teardown()))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        report = self._import_run.finish(passed=exitstatus == pytest.ExitCode.OK, partial=True)
        self._review.problems += [*self._fixture_problems, *self._import_run.new_problems(report)]
