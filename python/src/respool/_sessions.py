"""What pytest's tests and fixtures are called as sessions, and what a test's markers set."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import pytest

from ._proxy import RespoolError

Node = pytest.Item | pytest.Collector

IMPORT_SESSION = "(import)"
_FIXTURES = "(fixtures)"
_MAX_NAME_LENGTH = 300


def _shortened(name: str) -> str:
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
    return f"{name[:_MAX_NAME_LENGTH]}… {digest}"


def path_from(folder: Path, node: Node) -> str:
    return Path(os.path.relpath(node.path, folder)).as_posix()


def names_in_file(node: Node) -> list[str]:
    """Not from the node id, to which xdist may add the name of a group."""
    chain = node.listchain()
    files = [index for index, link in enumerate(chain) if isinstance(link, pytest.File)]
    return [link.name for link in chain[files[0] + 1 :]] if files else []


def session_of(item: pytest.Item) -> str:
    return _shortened("/".join([path_from(item.config.rootpath, item), *names_in_file(item)]))


def parameters_in_name(item: pytest.Item) -> list[tuple[str, str]]:
    """The parameters whose values pytest has put into the test's name, as it spells them there."""
    given: dict[str, object] = getattr(getattr(item, "callspec", None), "params", {})
    texts = [(name, str(value)) for name, value in given.items() if isinstance(value, (str, int))]
    spelled = [(name, text.encode("unicode_escape").decode()) for name, text in texts]
    return [(name, text) for name, text in dict.fromkeys(texts + spelled) if text in item.name]


def fixtures_folder(node: Node) -> str:
    """What the sessions of the fixtures that last as long as a file, or a class in it, start with."""
    return f"{path_from(node.config.rootpath, node)}/{_FIXTURES}".removeprefix("./")


def fixtures_behind(test: pytest.Item | None, names: Iterable[str]) -> "list[pytest.FixtureDef[object]]":
    """The fixtures that these names stand for in a test, and those that they ask for."""
    definitions = getattr(getattr(test, "_fixtureinfo", None), "name2fixturedefs", {})
    found: list[pytest.FixtureDef[object]] = []
    wanted = list(names)
    for name in wanted:
        for fixture in reversed(definitions.get(name, ())):
            found.append(fixture)
            wanted += [other for other in fixture.argnames if other not in wanted]
            # A fixture that overrides another runs that one only if it asks for its own name.
            if name not in fixture.argnames:
                break
    return found


def fixture_session(fixture: "pytest.FixtureDef[object]", node: Node) -> str:
    """The fixture lasts as long as `node`. Where it is defined tells it from one that it overrides."""
    home = [] if fixture.baseid in ("", ".", node.nodeid) else [f"from {fixture.baseid}"]
    return _shortened("/".join([fixtures_folder(node), *names_in_file(node), *home, fixture.argname]))


def settings_of(node: Node) -> dict[str, object]:
    """A test's marker is laid over those of its class and its module."""
    settings: dict[str, object] = {}
    for marker in reversed(list(node.iter_markers("respool"))):
        if marker.args:
            raise RespoolError('Give the respool marker keywords, as in @pytest.mark.respool(mode="off").')
        settings |= marker.kwargs
    return {re.sub(r"_(\w)", lambda match: match[1].upper(), name): value for name, value in settings.items()}
