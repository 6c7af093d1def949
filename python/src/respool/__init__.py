"""Tool replay and written replies for apps and tests that run behind respool."""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    raise ImportError("respool needs Python 3.10. Upgrade, or run pytest with -p no:respool.pytest_plugin.")

from ._proxy import RespoolError
from ._stubs import stub
from ._tools import replay_tool

__all__ = ["RespoolError", "replay_tool", "stub"]
