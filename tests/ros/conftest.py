import itertools
import os

import pytest

from seg_ros.middleware.dds_profile import use_large_frame_profile

pytest.importorskip("rclpy")
DOMAINS = itertools.cycle([1 + (os.getpid() + offset) % 100 for offset in range(100)])


@pytest.fixture
def ros(tmp_path):
    """A ROS domain of this test's own, on loopback."""
    from graph import Graph

    environment = dict(os.environ)
    with pytest.MonkeyPatch.context() as patch:
        profile = dict(environment)
        use_large_frame_profile(profile)
        for name in profile.keys() - environment.keys():
            patch.setenv(name, profile[name])
        graph = Graph(next(DOMAINS), environment, tmp_path)
    yield graph
    graph.close()


@pytest.fixture
def start(ros, tiny_model):
    """Starts a segmentation node, by default with the tiny model."""
    return lambda *arguments, **parameters: ros.start(
        "segmentation_node", *arguments, **{"model": str(tiny_model), "backend": "openvino", **parameters}
    )
