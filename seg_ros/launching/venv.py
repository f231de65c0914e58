"""Calling a function in the nodes' virtual environment.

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


def call_in_venv(function: Callable[..., Any], *arguments: str) -> Any:
    """The function's result, which must be one that JSON can carry."""
    command = ["python3", "-m", __name__, function.__module__, function.__name__, *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise SegError(last_line or f"python3 ended with code {process.returncode}")
    return json.loads(process.stdout.splitlines()[-1])


def _print_result(module: str, function: str, *arguments: str) -> None:
    try:
        print(json.dumps(getattr(importlib.import_module(module), function)(*arguments)))
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot run the nodes; is the virtual environment active? {describe(error)}")
    except (SegError, OSError) as error:
        sys.exit(describe(error))


if __name__ == "__main__":
    _print_result(*sys.argv[1:])
