"""The documented configuration against Nav2's own costmap."""

import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from graph import stamp_of
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import OccupancyGrid
from vehicle import Vehicle, cells_within

from grounds import Block
from helpers import ROOT
from seg_core.geometry.odometry import Pose2D
from streets import ID, open_road

try:
    COSTMAP = Path(get_package_prefix("nav2_costmap_2d"), "lib/nav2_costmap_2d/nav2_costmap_2d")
except (PackageNotFoundError, OSError):
    pytest.skip("Nav2 is not installed", allow_module_level=True)
STALE = "observation buffer has not been updated"


class Robot(Vehicle):
    def __init__(self, ros, parameter_file):
        super().__init__(ros, memory=60.0)
        options = ("-r", "__ns:=/costmap", "-p", "always_send_full_costmap:=true")
        self.nav2 = ros.run(COSTMAP, "--ros-args", "--params-file", parameter_file, *options)
        self._costmaps = ros.collect(OccupancyGrid, "costmap/costmap", 1)
        self.wake()
        client = ros.node.create_client(ChangeState, "costmap/costmap/change_state")
        ros.until(client.service_is_ready, self.send)
        for label in ("configure", "activate"):
            self.look(5)
            request = ChangeState.Request()
            request.transition.label = label
            answer = client.call_async(request)
            assert ros.until(answer.result, self.send).success

    def costmap(self):
        """One that was made from the present scene."""
        self.look(3)
        for _ in range(2):
            since = time.time_ns()
            self.ros.until(lambda: self._costmaps and stamp_of(self._costmaps[-1]) > since, self.send)  # noqa: B023
        return self._costmaps[-1]

    def marks(self, x, y):
        return int((cells_within(self.costmap(), x, y) == 100).sum())

    def drive_to(self, x):
        while self.pose.x < x - 1e-6:
            self.pose = Pose2D(self.pose.x + 0.1, 0.0, 0.0)
            self.look()

    def stale_reports_in(self, seconds):
        before, until = self.nav2.log.count(STALE), time.monotonic() + seconds
        self.ros.until(lambda: time.monotonic() > until, self.send)
        return self.nav2.log.count(STALE) - before


@pytest.fixture
def robot(ros, tmp_path):
    # Humble's standalone costmap cannot be renamed from /costmap/costmap, so the parameters move to that name.
    documented = yaml.safe_load((ROOT / "config/nav2_local_costmap.yaml").read_text())
    parameter_file = tmp_path / "costmap.yaml"
    parameter_file.write_text(yaml.safe_dump({"/costmap/costmap": documented["local_costmap"]["local_costmap"]}))
    return Robot(ros, parameter_file)


def box(x, y, height=0.5):
    return Block((x, x + 0.5), (y - 0.3, y + 0.3), height, ID["obstacle"])


def test_a_kerb_and_a_box_are_marked_and_the_box_until_it_is_passed(robot):
    robot.ground = lambda x, y: np.where(y < -2, ID["sidewalk"], ID["road"])
    robot.blocks, around_it = [box(6, 1.8)], ((5.8, 6.7), (1.3, 2.3))
    costmap = robot.costmap()
    assert (cells_within(costmap, (4, 8), (-2.6, -2.2)) == 100).all() and (
        cells_within(costmap, (3, 8), (-1, 0.5)) == 0
    ).all()
    counts = [robot.marks(*around_it)]
    for x in (2, 4, 5, 6, 7.5):
        robot.drive_to(x)
        counts.append(robot.marks(*around_it))
    print("marked cells on the way past:", counts)
    assert min(counts) >= counts[0] >= 6


def test_a_box_that_is_taken_away_is_cleared_also_from_nearer_than_range_min(robot):
    ahead = ((0, 9), (-2, 2))
    for blocks, drive in (([box(6, 0)], 0), ([box(1.5, 0, 1.0)], 0), ([box(4, 0, 1.0)], 2.4)):
        robot.blocks = blocks
        robot.drive_to(drive)
        assert robot.marks(*ahead) >= 6
        robot.blocks = []
        assert robot.marks(*ahead) == 0


def test_class_255_just_ahead_is_not_cleared(robot):
    robot.blocks = [box(3.5, 0)]
    marked = robot.marks((3, 4), (-1, 1))
    robot.blocks, robot.ground = [], lambda x, y: np.where(np.hypot(x, y) < 5, 255, ID["road"])
    for yaw in np.linspace(0, 1, 8):
        robot.pose = Pose2D(0.0, 0.0, yaw)
        robot.look()
    assert robot.marks((3, 4), (-1, 1)) == marked >= 6
    assert (cells_within(robot.costmap(), (0.5, 1.5), (3, 4)) == -1).all()


def test_a_dead_blind_or_frozen_camera_makes_it_stale(robot):
    faults = {"working": ([], [""]), "ground": (lambda x, y: 255, open_road), "is_frozen": (True, False)}
    for name, (broken, working) in faults.items():
        robot.ros.until(lambda: robot.stale_reports_in(1.5) == 0)
        setattr(robot, name, broken)
        robot.stale_reports_in(1.5)
        assert robot.stale_reports_in(1) >= 3, name
        setattr(robot, name, working)
