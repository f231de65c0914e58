"""The manual's way to play a bag with ROS's own player."""

import importlib.util
import shlex
import sys

import pytest
from std_msgs.msg import Float32

from bags import image, write_messages
from helpers import ROOT, stripes

FRAMES = 30


@pytest.mark.skipif(not importlib.util.find_spec("ros2bag"), reason="ros2 bag comes only with a ROS distribution")
def test_every_frame_arrives_and_has_a_latency(ros, start, tmp_path):
    rgb = stripes(1280, 720)[0]
    stamps = [10**18 + index * 10**8 for index in range(FRAMES)]
    bag = write_messages(tmp_path / "bag", "db3", [("/image", stamp, image(stamp, rgb)) for stamp in stamps])
    # Without this file each distribution reads the database itself, whatever version of the file it knows.
    (bag / "metadata.yaml").unlink()
    start(use_sim_time=True)
    latencies = ros.collect(Float32, "segmentation/latency_ms")
    ros.until(lambda: ros.node.count_subscribers("image"))

    line = next(line for line in (ROOT / "docs/replay.md").read_text().splitlines() if "bag play my_bag" in line)
    replaced = {"python": sys.executable, "my_bag": bag / "bag.db3"}
    assert ros.run(*(replaced.get(word, word) for word in shlex.split(line))).wait(60) == 0
    _, values = ros.status(lambda _, values: values.get("received") == str(FRAMES))
    # The first frame may come before the first tick of /clock.
    assert len(latencies) >= int(values["labelled"]) - 1 > 0
