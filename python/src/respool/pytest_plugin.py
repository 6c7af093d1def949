"""Gives each pytest test a run and a session of its own. `respool run` turns it on."""

import os
from typing import cast

import pytest

from . import _proxy
from ._environment import report_new_variables
from ._recorder import Recorder
from ._runs import Caller

_ONE_SESSION = pytest.StashKey[str]()


def _start(config: pytest.Config, url: str) -> None:
    is_named = os.environ.get("RESPOOL_ONE_SESSION")
    suite = cast(dict[str, str], _proxy.call(url, "suite"))
    if reason := "a session was named" if is_named else suite.get("oneSession"):
        config.stash[_ONE_SESSION] = reason
        return
    caller = Caller(url)
    config.add_cleanup(caller.close)
    report_new_variables(caller)
    config.pluginmanager.register(Recorder(config, caller), "respool-recorder")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may make a client, so the base URLs must be tagged by then."""
    try:
        if url := _proxy.find_url():
            _start(early_config, url)
    except _proxy.RespoolError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "respool(mode, session, ...): how respool records and replays this test"
    )


def pytest_report_header(config: pytest.Config) -> list[str]:
    reason = config.stash.get(_ONE_SESSION, None)
    return [f"respool: all tests share one session, because {reason}."] if reason else []
