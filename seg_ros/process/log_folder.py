"""ROS refuses to start if it cannot write its log file, as on a read-only machine."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

WITHOUT_LOG_FILE = ["--ros-args", "--disable-external-lib-logs", "--"]


def log_folder_problem() -> str | None:
    """Why no file can be written in the folder that ROS would choose."""
    folder = os.environ.get("ROS_LOG_DIR") or os.path.join(os.environ.get("ROS_HOME") or "~/.ros", "log")
    if folder.startswith("~") and not os.environ.get("HOME"):
        return "HOME is not set"
    path = Path(os.path.expanduser(folder))
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        return f"{path}: {error.strerror}"
    return None
