import os

import pytest
from hypothesis import settings

from helpers import ROOT, write_tiny_model
from seg_core import SegError
from seg_core.cli import main
from seg_core.runtime.backends.gpus import gpu_names
from teachers import tiny_teacher  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
try:
    gpu_names()
except SegError:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run a file's tests share their fixtures, and no two ROS tests can meet in one domain."""
    for item in items:
        needs_ros = item.path.is_relative_to(ROOT / "tests/ros")
        item.add_marker(pytest.mark.xdist_group("ros" if needs_ros else item.path.stem))


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def seg(capfd):
    """Runs a command that must succeed, and returns what it printed."""

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        assert code == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refused(capfd, monkeypatch):
    """Runs a command that must fail with one line, and returns that line."""
    # Otherwise a slow machine reports progress before it.
    monkeypatch.setattr("seg_core.support.progress.SECONDS_BETWEEN_PIPED_REPORTS", 3600)

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        lines = capfd.readouterr().err.splitlines()
        assert code != 0
        assert len(lines) == 1 and lines[0].startswith("error: "), lines
        return lines[0]

    return run
