import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grounds import Block, World
from seg_core import SegError
from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.ground_map import GroundMap, Memory
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_legend import Legend
from seg_core.geometry.odometry import Pose2D
from seg_core.media.sizes import Size
from streets import CLASSES, ID, open_road

PINHOLE = CameraModel(Size(400, 240), (200.0, 0, 199.5, 0, 200.0, 119.5, 0, 0, 1))
FISHEYE = CameraModel(Size(400, 300), (115.0, 0, 199.5, 0, 115.0, 149.5, 0, 0, 1), distortion_model="equidistant")
FRONT = World(PINHOLE, sky=ID["sky"])
# The nearest ground that it sees is 2.5 m ahead.
START = Pose2D(0, 0, 0)
PERIOD = 0.1


def block(x, y=0.0, name="obstacle", height=0.6):
    return Block((x, x + 0.5), (y - 0.4, y + 0.4), height, ID[name])


class Drive:
    def __init__(self, costs=(), free=("road",), memory=10.0):
        self.legend = Legend()
        self.lookup = self.legend.add(CLASSES, free, costs)
        self.map = GroundMap(20, 0.1, self.legend, Memory(memory, 2.0))
        self.seconds = 0.0
        self._views = {}

    def look(self, *blocks, pose=START, ground=open_road, frames=1, world=FRONT, camera="front", period=PERIOD):
        if world not in self._views:
            self._views[world] = GroundView(world.camera, world.to_camera, 20, 0.1)
        mask = world.mask(pose, ground, blocks)
        for _ in range(frames):
            self.wait(period)
            self.map.update(camera, self._views[world], mask, self.lookup, pose, self.seconds)

    def wait(self, seconds):
        self.seconds += seconds
        self.map.age_by(seconds)

    def centres(self):
        rows, columns = np.indices(self.map.costs().shape)
        return self.map.origin[0] + (columns + 0.5) / 10, self.map.origin[1] + (rows + 0.5) / 10

    def cost(self, x, y):
        return self.map.costs()[int((y - self.map.origin[1]) * 10), int((x - self.map.origin[0]) * 10)]

    def marks(self, near=None, margin=0.3):
        """How many cells are blocked, in all or at a block."""
        x, y = (axis[self.map.costs() == 100] for axis in self.centres())
        if near is None:
            return len(x)
        return np.sum(
            (x > near.x[0] - margin) & (x < near.x[1] + margin) & (y > near.y[0] - margin) & (y < near.y[1] + margin)
        )


def test_ground_is_unknown_until_seen_and_again_after_the_memory():
    drive = Drive(memory=3)
    assert (drive.map.costs() == -1).all()
    drive.look(block(8, height=2), frames=2)
    assert [drive.cost(*at) for at in ((5, 0), (1, 0), (12, 0), (5, 8), (-5, 0))] == [0, -1, -1, -1, -1]
    drive.look(pose=Pose2D(0, 0, np.pi / 2), frames=28)
    assert drive.cost(5, 0) == 0 and drive.marks() > 6
    drive.look(pose=Pose2D(0, 0, np.pi / 2), frames=4)
    assert (drive.cost(5, 0), drive.cost(0, 5), drive.marks()) == (-1, 0, 0)


@pytest.mark.parametrize("name", ["obstacle", "pedestrian", "truck", "wall"])
@pytest.mark.parametrize("distance", [4, 16])
def test_it_takes_two_frames_to_mark_and_two_to_clear(name, distance):
    drive, thing = Drive(), block(distance, name=name)
    drive.look(frames=20)
    drive.look(thing)
    drive.look(frames=3)
    drive.look(thing)
    assert drive.marks() == 0
    drive.look(thing)
    marked = drive.marks(thing, 0.6)
    assert marked == drive.marks() >= 7
    for _ in range(3):
        drive.look()
        assert drive.marks() == marked
        drive.look(thing)
    drive.look(frames=2)
    assert drive.marks() == 0 and drive.cost(distance, 0) == 0


def test_one_wrong_frame_frees_nothing_behind_a_wall_but_known_ground_stays_behind_a_van():
    drive, wall, van = Drive(), block(8, 0, "wall", 3), block(4, 2, "truck", 3)
    drive.look(wall, frames=2)
    drive.look()
    drive.look(wall, van, frames=3)
    assert (drive.cost(12, 0), drive.cost(8, 4)) == (-1, 0)


def test_ground_that_only_another_camera_sees_is_kept():
    drive, van = Drive(), block(4, 0, "truck", 3)
    for _ in range(3):
        drive.look(van, pose=Pose2D(0, 4, 0), camera="side")
        drive.look(van)
        assert drive.cost(10, 0) == 0


def test_one_wrong_frame_of_pavement_blocks_nothing():
    drive, pavement = Drive(), lambda x, y: ID["sidewalk"]
    drive.look(ground=pavement)
    assert drive.marks() == 0
    drive.look(frames=3)
    drive.look(ground=pavement)
    assert drive.marks() == 0
    drive.look(ground=pavement)
    assert drive.cost(5, 0) == drive.cost(15, 3) == 100


def test_a_near_sighting_outweighs_far_ones():
    drive, far = Drive(), Pose2D(-12, 0, 0)
    drive.look(block(3), frames=2)
    marked = drive.marks()
    drive.look(
        pose=far, ground=lambda x, y: np.where(np.hypot(x - 4, y - 2) < 1, ID["sidewalk"], ID["road"]), frames=30
    )
    assert drive.marks() == marked > 6
    drive.look(pose=Pose2D(-2, 0, 0), frames=2)
    assert drive.marks() == 0


@pytest.mark.parametrize("near_camera_sees_it", [True, False])
def test_of_two_cameras_that_disagree_the_nearer_wins(near_camera_sees_it):
    drive, thing = Drive(), block(4)
    for _ in range(6):
        drive.look(*[thing] * near_camera_sees_it, period=0.01)
        drive.look(*[thing] * (not near_camera_sees_it), pose=Pose2D(-10, 0, 0), camera="far", period=0.02)
    assert bool(drive.marks()) == near_camera_sees_it


@pytest.mark.parametrize(("name", "step"), [("pedestrian", (0, 0.2)), ("bus", (1.2, 0)), ("motorcycle", (-0.5, 0.7))])
def test_what_moves_is_marked_and_leaves_no_trail(name, step):
    drive = Drive()
    path = [block(8 + index * step[0], -3 + index * step[1], name, 1.8) for index in range(8)]
    for thing in path:
        drive.look(thing)
    assert drive.marks(path[-1], 0.6) >= 6
    assert drive.marks() == drive.marks(Block(*np.sort(np.hstack([path[-2][:2], path[-1][:2]]))[:, ::3], 0, 0), 0.8)


def test_out_of_view_what_moves_fades_sooner():
    drive, person, crate = Drive(), block(6, 2, "bicycle"), block(6, -2)
    drive.look(person, crate, frames=2)
    assert drive.marks(person) > 6
    drive.wait(2.5)
    assert drive.marks(person) == 0 and drive.marks(crate) > 6 and drive.cost(6.05, 2) == -1


@pytest.mark.parametrize("height", [0.2, 0.5, 1.0, 2.0])
@pytest.mark.parametrize("side", [0.0, 1.8])
def test_a_box_stays_marked_while_the_vehicle_comes_up_to_it_and_passes(height, side):
    drive, box = Drive(), block(7, side, height=height)
    drive.look(box, frames=2)
    at_first = drive.marks(box)
    for x in np.arange(0, 9 if side else 6, 0.2):
        drive.look(box, pose=Pose2D(x, 0, 0))
        assert drive.marks(box) >= 0.8 * at_first > 5
    assert drive.marks() == drive.marks(box, 0.5), "no smear where its top hid the ground"


@pytest.mark.parametrize("approaches", [True, False])
def test_a_box_nearer_than_the_nearest_ground_is_kept_while_it_shows_and_cleared_when_it_goes(approaches):
    drive, box = Drive(memory=3), block(1.8, height=1.0)
    for x in np.arange(-3, 0, 0.2) if approaches else ():
        drive.look(box, pose=Pose2D(x, 0, 0))
    drive.look(box, frames=50)
    marked = drive.marks(box, 0.2 if approaches else 0.6)
    drive.look()
    assert drive.marks() >= marked > 6
    drive.look()
    assert drive.marks() == 0


@pytest.mark.parametrize("hidden", [255, ID["ego_vehicle"]])
def test_unlabelled_ground_frees_and_clears_nothing(hidden):
    drive = Drive()
    drive.look(block(4), frames=2)
    marked = drive.marks()
    drive.look(pose=Pose2D(0, 0, 0.5), ground=lambda x, y: np.where(np.hypot(x, y) < 7, hidden, ID["road"]), frames=9)
    assert drive.marks() == marked and (drive.cost(2, 4), drive.cost(4, 8)) == (-1, 0)


def test_a_lost_cameras_free_ground_is_unknown_and_its_obstacles_stay():
    drive = Drive()
    drive.look(block(6), frames=2)
    drive.look(pose=Pose2D(0, 0, np.pi), camera="rear")
    drive.map.drop_camera("front")
    x, _ = drive.centres()
    assert not (drive.map.costs()[x > 0] == 0).any() and drive.marks() > 6 and drive.cost(-5, 0) == 0


def test_costs_follow_the_parents_and_paint_shows_in_the_picture():
    names = ["terrain", "sidewalk", "road", "road_marking", "road"]
    ids = np.array([ID[name] for name in names])
    drive = Drive(costs=["terrain=80", "sidewalk = 60", "tree=90", "car=70"])
    things = block(9, -3, "pedestrian"), block(9, 3, "truck", 3)
    drive.look(*things, ground=lambda x, y: ids[np.digitize(y, [-4, -2, 0, 0.5])], frames=2)
    assert [drive.cost(6, y) for y in (-5, -3, -1, 0.25, 1)] == [80, 60, 0, 0, 0]
    assert drive.marks(things[0]) > 6, "it is seen across the kerb"
    assert 70 in [drive.cost(x, 3) for x in np.arange(8.7, 9.4, 0.1)] and drive.cost(13, 4.3) == -1
    x, y = drive.centres()
    for left, name in ((0.25, "road_marking"), (-1.05, "road")):
        place = np.unravel_index(np.hypot(x - 6, y - left).argmin(), x.shape)
        assert (drive.map.picture()[::-1][place] == CLASSES.palette[ID[name]]).all()


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        (["pavement=5"], "class_costs names 'pavement', which is not one of sky"),
        (["sidewalk"], "write CLASS=COST"),
        (["sidewalk=101"], "0 to 100"),
        (["sidewalk=-1"], "0 to 100"),
        (["sidewalk=1", "sidewalk=2"], "two costs"),
    ],
)
def test_bad_costs_are_named(costs, cause):
    with pytest.raises(SegError, match=cause):
        Drive(costs)


@settings(max_examples=8, deadline=None)
@given(st.floats(-6e6, 6e6), st.floats(-1e3, 1e3), st.floats(-4, 4))
def test_it_rolls_anywhere_in_the_fixed_frame_and_keeps_what_it_saw_in_place(x, y, yaw):
    drive, start = Drive(), Pose2D(x, y, yaw)
    mask = FRONT.mask(START, lambda x, y: np.where(np.hypot(x - 6, y - 1) < 1, ID["sidewalk"], ID["road"]))
    view = GroundView(PINHOLE, FRONT.to_camera, 20, 0.1)
    for pose, shown in ((start, mask), (start, mask), (Pose2D(x + 7, y - 4, yaw), np.full_like(mask, 255))):
        drive.map.update("front", view, shown, drive.lookup, pose, 0)
    centre = [axis[drive.map.costs() == 100].mean() for axis in drive.centres()]
    np.testing.assert_allclose(centre, start.place(np.array([[6], [1]]))[:, 0], rtol=0, atol=0.08)
    np.testing.assert_allclose(np.add(drive.map.origin, 22), (x + 7, y - 4), rtol=0, atol=0.11)


def test_four_fisheyes_on_a_turning_vehicle_draw_the_bend_where_it_is():
    mounts = {"front": (2, 0, 0), "left": (1, 0.9, 90), "rear": (-1, 0, 180), "right": (1, -0.9, -90)}
    worlds = {name: World(FISHEYE, 1.2, 25, yaw, ID["sky"]) for name, (_, _, yaw) in mounts.items()}
    radius, drive = 12, Drive(costs=["sidewalk=60"])
    boxes = [Block((4, 4.6), (2.9, 3.5), 0.8, ID["obstacle"]), Block((12.5, 13.1), (5, 5.6), 0.8, ID["obstacle"])]

    def from_the_middle(x, y):
        return np.abs(np.hypot(x, y - radius) - radius)

    for yaw in np.linspace(0, np.pi / 2, 16):
        vehicle = Pose2D(radius * np.sin(yaw), radius * (1 - np.cos(yaw)), yaw)
        for name, (ahead, left, _) in mounts.items():
            drive.look(
                *boxes,
                pose=Pose2D(*vehicle.place(np.array([[ahead], [left]]))[:, 0], yaw),
                ground=lambda x, y: np.where(from_the_middle(x, y) < 3.5, ID["road"], ID["sidewalk"]),
                world=worlds[name],
                camera=name,
                period=PERIOD / 4,
            )
    x, y = drive.centres()
    costs, off_middle = drive.map.costs(), from_the_middle(x, y)
    passed = (x > 0) & (y < radius)
    assert (costs[passed & (off_middle < 1.2)] == 0).all()
    assert (costs[passed & (off_middle < 3.3)] == 0).mean() > 0.97
    assert not (costs[passed & (off_middle > 3.7)] == 0).any() and not (costs[passed & (off_middle < 3.3)] == 60).any()
    assert min(drive.marks(box, 0.15) for box in boxes) >= 10
    assert drive.marks() == sum(drive.marks(box, 0.4) for box in boxes)
