import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from graph import pixels, stamp_of
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from bags import STAMPS, camera_info, cloud, data_file, image, write_bag, write_drive, write_messages
from helpers import ROOT, street, stripes
from seg_core.media.images import write_image
from seg_core.media.opening import open_source
from seg_core.media.video import VideoWriter


def test_it_waits_for_the_node_even_when_others_subscribe(ros, start, tmp_path):
    bag = write_bag(tmp_path / "bag", "mcap", ["/camera/compressed"])
    frames, masks = ros.collect(Image, "image"), ros.collect(Image, "segmentation/labels")
    replay = ros.start("replay_node", source=str(bag), keep_stamps=True, wait_for_node=True, rate=0.25)
    ros.until(lambda: len(frames) > 1)
    assert set(map(stamp_of, frames)) == {STAMPS[0]}
    start()
    ros.until(lambda: set(map(stamp_of, masks)) >= set(STAMPS[1:]))
    assert replay.wait(30) == 0


@pytest.mark.parametrize(("storage", "keep_stamps"), [("mcap", False), ("ros1", True)])
def test_a_bags_calibration_and_clouds_still_pair(ros, tmp_path, storage, keep_stamps):
    bag = write_drive(tmp_path / "bag", storage)
    infos, clouds = ros.collect(CameraInfo, "camera_info"), ros.collect(PointCloud2, "scan")
    frames = ros.collect(Image, "image")
    ros.start("replay_node", "-r", "points:=scan", source=str(bag), loop=True, keep_stamps=keep_stamps)
    ros.until(lambda: min(len(frames), len(infos), len(clouds)) >= 12)
    stamps = set(map(stamp_of, frames))
    assert (stamps == set(STAMPS)) == keep_stamps
    assert set(map(stamp_of, infos[4:10])) <= stamps
    assert {stamp_of(scan) - 2 * 10**7 for scan in clouds[4:10]} <= stamps
    assert list(infos[0].k) == list(range(9)) and clouds[0].header.frame_id == "lidar"


def test_a_bags_transforms_are_played_and_the_static_ones_latched(ros, tmp_path):
    kind = pytest.importorskip("tf2_msgs.msg").TFMessage
    moving, frames = ros.collect(kind, "/tf"), ros.collect(Image, "image")
    ros.start("replay_node", source=str(write_drive(tmp_path / "bag", "db3", 300)))
    ros.until(lambda: min(len(frames), len(moving)) >= 12)
    assert {stamp_of(each.transforms[0]) - 4 * 10**7 for each in moving[4:10]} <= set(map(stamp_of, frames))
    static = ros.collect(kind, "/tf_static", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    assert {each.child_frame_id for each in ros.until(lambda: static)[0].transforms} == {"eye", "lidar"}


def test_a_bags_cameras_play_together_each_with_its_calibration(ros, tmp_path):
    messages = [("/cam_rear/camera_info", STAMPS[0], replace(camera_info(STAMPS[0]), width=7))]
    for stamp in STAMPS:
        messages += [("/front/camera_info", stamp, camera_info(stamp)), ("/front/image_raw", stamp, image(stamp))]
        messages += [("/lidar", stamp, cloud(stamp)), ("/cam_rear/image", stamp + 1, image(stamp + 1, stripes(7)[0]))]
    bag = str(write_messages(tmp_path / "bag", "mcap", messages))
    front, rear = ros.collect(Image, "front/image"), ros.collect(Image, "rear/image")
    infos, clouds = ros.collect(CameraInfo, "rear/camera_info"), ros.collect(PointCloud2, "points")
    ros.start("replay_node", source=bag, cameras=["front", "rear"], loop=True)
    ros.until(lambda: min(map(len, (front, rear, infos, clouds))) >= 14)
    assert (front[-1].width, rear[-1].width, infos[-1].width) == (96, 7, 7)
    assert {stamp_of(each) - 1 for each in (*rear[6:10], *infos[6:10])} <= set(map(stamp_of, front))
    assert len(set(map(stamp_of, clouds))) == len(clouds)
    wrong = ros.start("replay_node", source=bag, cameras=["front", "left"])
    assert wrong.wait(60) == 1 and "set left.topic to one of /cam_rear/image, /front/image_raw" in wrong.log


CALIBRATION = """image_width: 96
image_height: 64
camera_name: front
camera_matrix: {rows: 3, cols: 3, data: [80, 0, 47.5, 0, 80, 31.5, 0, 0, 1]}
distortion_model: equidistant
distortion_coefficients: {rows: 1, cols: 4, data: [1e-2, 0., 0., 0.]}
"""


def test_a_video_gets_the_calibration_of_a_file(ros, tmp_path):
    with closing(VideoWriter(tmp_path / "a.mp4", 10)) as video:
        for _ in range(3):
            video.write(stripes()[0])
    (tmp_path / "front.yaml").write_text(CALIBRATION)
    frames, infos = ros.collect(Image, "image"), ros.collect(CameraInfo, "camera_info")
    ros.start("replay_node", source=str(tmp_path / "a.mp4"), camera_info_url=f"file://{tmp_path}/front.yaml", loop=True)
    ros.until(lambda: min(len(frames), len(infos)) > 8)
    assert infos[5].header in [frame.header for frame in frames]
    assert (infos[5].k[0], infos[5].d[0], infos[5].distortion_model) == (80, 0.01, "equidistant")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("width: 96", "width: 48", "is for 48x64, but the frames are 96x64"), ("80, 0, 47.5,", "", "camera_matrix")],
)
def test_a_bad_calibration_file_is_one_line(ros, tmp_path, old, new, cause):
    write_image(tmp_path / "a.png", stripes()[0])
    (tmp_path / "a.yaml").write_text(CALIBRATION.replace(old, new))
    ros.collect(Image, "image")
    replay = ros.start("replay_node", source=str(tmp_path / "a.png"), camera_info_url=str(tmp_path / "a.yaml"))
    assert replay.wait(60) == 1 and cause in replay.log.splitlines()[-1] and "Traceback" not in replay.log


def test_one_of_several_clouds_is_chosen_by_name(ros, tmp_path):
    messages = [("/image", 1, image(1)), ("/left", 1, cloud(1)), ("/right", 1, cloud(2))]
    bag = str(write_messages(tmp_path / "bag", "mcap_zstd", messages))
    clouds, _ = ros.collect(PointCloud2, "points"), ros.collect(Image, "image")
    wrong = ros.start("replay_node", source=bag, points_topic="top")
    assert wrong.wait(60) == 1 and "it has /left, /right" in wrong.log
    ros.start("replay_node", source=bag, points_topic="right", keep_stamps=True, loop=True)
    assert stamp_of(ros.until(lambda: clouds)[0]) == 2


def test_a_cut_bag_that_starts_at_time_zero_is_played_to_its_end(ros, tmp_path):
    messages = [("/image", stamp, image(stamp)) for stamp in (0, *STAMPS)]
    file = data_file(write_messages(tmp_path / "bag", "mcap_plain", messages))
    file.write_bytes(file.read_bytes()[:-9000])
    frames, replay = ros.collect(Image, "image"), ros.start("replay_node", source=str(file), keep_stamps=True)
    ros.until(lambda: frames and stamp_of(frames[-1]) == STAMPS[2])
    assert replay.wait(30) == 1 and "published 4 frames" in replay.log and "truncated" in replay.log


def test_a_folder_loops_in_order_past_a_bad_image(ros, tmp_path):
    for number in (9, 10):
        write_image(tmp_path / f"in/{number}.png", stripes(number)[0])
    (tmp_path / "in/11.png").write_text("junk")
    frames, replay = ros.collect(Image, "image"), ros.start("replay_node", source=str(tmp_path / "in"), loop=True)
    ros.until(lambda: len(frames) > 6)
    widths = [pixels(frame).shape[1] for frame in frames]
    assert widths[widths.index(9) :][:5] == [9, 10, 9, 10, 9]
    replay.terminate()
    assert replay.wait(30) == 0 and "11.png" in replay.log


@pytest.mark.parametrize("name", ["absent.mp4", "junk.mp4", "junk.png", "junk.bag"])
def test_a_bad_source_is_one_line(ros, tmp_path, name):
    if name.startswith("junk"):
        (tmp_path / name).write_text("junk")
    replay = ros.start("replay_node", source=str(tmp_path / name))
    assert replay.wait(60) == 1
    assert len(replay.log.splitlines()) == 1 and name in replay.log


def test_the_demo_writes_an_overlay_video(tmp_path):
    source = tmp_path / "it's a $drive: #1.mp4"
    with closing(VideoWriter(source, 5)) as video:
        for index in range(8):
            video.write(street(320, 180, index)[0])
    command = [sys.executable, "-m", "seg_ros.demo", "--source", source, "--out", tmp_path / "overlay.mp4"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "p99" in done.stdout, done.stderr
    assert open_source(tmp_path / "overlay.mp4").length > 2
    assert "already exists" in subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
