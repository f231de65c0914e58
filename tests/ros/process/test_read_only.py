"""A machine on which nothing can be written."""

import subprocess
import sys

import pytest
from graph import image_message
from sensor_msgs.msg import Image

from helpers import stripes
from seg_ros.demo.local_run import ros_arguments

# /dev/shm is a mount of its own, and stays writable as it does on a vehicle.
READ_ONLY = 'mount -o remount,bind,ro / && mount --bind -o ro "$HOME" "$HOME" && ! touch "$HOME/x" && exec "$@"'
IN_OWN_MOUNTS = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", READ_ONLY, "sh"]


@pytest.fixture(autouse=True)
def default_folders(ros, tmp_path):
    for name in ("ROS_LOG_DIR", "ROS_HOME", "XDG_CACHE_HOME"):
        ros.environment.pop(name, None)
    (tmp_path / "home").mkdir()
    ros.environment["HOME"] = str(tmp_path / "home")


def labels_a_frame(ros):
    masks = ros.collect(Image, "segmentation/labels")
    return ros.answer(ros.camera(), image_message(stripes()[0]), masks).width == 96


@pytest.mark.parametrize("log_folder_exists", [False, True])
def test_the_node_runs_on_a_read_only_machine(ros, tiny_model, tmp_path, log_folder_exists):
    if subprocess.run([*IN_OWN_MOUNTS, "true"], env=ros.environment, capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    if log_folder_exists:
        (tmp_path / "home/.ros/log").mkdir(parents=True)
    arguments = ros_arguments({"model": str(tiny_model), "backend": "openvino"})
    node = ros.run(*IN_OWN_MOUNTS, sys.executable, "-m", "seg_ros.segmentation_node", *arguments)
    assert labels_a_frame(ros)
    assert "writing no log file" in node.log and "Read-only file system" in node.log


def test_the_node_runs_without_a_home(ros, start, tmp_path):
    del ros.environment["HOME"]
    ros.environment["XDG_CACHE_HOME"] = str(tmp_path)
    node = start()
    assert labels_a_frame(ros) and "HOME is not set" in node.log


def test_a_writable_home_still_gets_the_log(ros, start, tmp_path):
    node = start()
    assert labels_a_frame(ros) and "writing no log file" not in node.log
    assert list((tmp_path / "home/.ros/log").glob("*.log"))
