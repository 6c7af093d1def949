"""Tool replay and written replies for apps and tests that run behind respool."""

from ._proxy import RespoolError
from ._runs import stub
from ._tools import replay_tool

__all__ = ["RespoolError", "replay_tool", "stub"]
