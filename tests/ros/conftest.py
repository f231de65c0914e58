import itertools
import os

import pytest

from helpers import needs_shared_data
from seg_ros.middleware.dds_profile import use_large_frame_profile

ROS_IS_REQUIRED = bool(os.environ.get("SEG_REQUIRE_ROS"))
DOMAINS = itertools.cycle([1 + (os.getpid() + offset) % 100 for offset in range(100)])

# Humble always refuses a message field of the wrong type. This makes later releases do so too.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
if not ROS_IS_REQUIRED:
    pytest.importorskip("rclpy")
# Humble does not know ROS_AUTOMATIC_DISCOVERY_RANGE.
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


def without_skipping(report):
    """With SEG_REQUIRE_ROS, only the want of a data set excuses a test."""
    if ROS_IS_REQUIRED and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        if needs_shared_data.kwargs["reason"] not in reason:
            report.outcome, report.longrepr = "failed", f"{reason}, but SEG_REQUIRE_ROS is set"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return without_skipping((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return without_skipping((yield))


@pytest.fixture
def domain():
    """A ROS domain of this test's own, on loopback."""
    return next(DOMAINS)


@pytest.fixture
def ros(domain, tmp_path):
    from graph import Graph

    environment = dict(os.environ)
    with pytest.MonkeyPatch.context() as patch:
        profile = dict(environment)
        use_large_frame_profile(profile)
        for name in profile.keys() - environment.keys():
            patch.setenv(name, profile[name])
        graph = Graph(domain, environment, tmp_path)
    yield graph
    graph.close()


@pytest.fixture
def start(ros, tiny_model):
    """Starts a segmentation node, by default with the tiny model."""
    return lambda *arguments, **parameters: ros.start(
        "segmentation_node", *arguments, **{"model": str(tiny_model), "backend": "openvino", **parameters}
    )
