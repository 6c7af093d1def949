"""Python runs this first in each process of `respool run`, which puts its folder on PYTHONPATH.

The app may start any Python, so this file has only syntax that Python 2 reads too.
"""

import os
import sys

if sys.version_info >= (3, 10):  # noqa: UP036
    __import__("_respool_imports")

# This file hides any other of its name, such as the app's own or the system's.
sys.path.remove(os.path.dirname(__file__))
_own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _own)
