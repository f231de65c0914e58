"""Asking a question of the Python that the nodes run under.

`ros2 launch` runs in the system's Python, which cannot import the nodes: their libraries are in the virtual
environment, whose `python3` is first on PATH.
"""

from __future__ import annotations

import importlib
import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from seg_core.support.errors import SegError, describe


def call_there(function: Callable[..., Any], *arguments: str) -> Any:
    """The function's result, by way of JSON."""
    command = ["python3", "-m", __name__, function.__module__, function.__name__, *arguments]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise SegError(answer.stderr.strip().rpartition("\n")[2] or f"python3 ended with code {answer.returncode}")
    return json.loads(answer.stdout.splitlines()[-1])


def _answer(module: str, function: str, *arguments: str) -> None:
    try:
        print(json.dumps(getattr(importlib.import_module(module), function)(*arguments)))
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot run the nodes; is the virtual environment active? {describe(error)}")
    except (SegError, OSError) as error:
        sys.exit(describe(error))


if __name__ == "__main__":
    _answer(*sys.argv[1:])
