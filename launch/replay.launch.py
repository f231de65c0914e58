"""Plays a bag, video or folder to the nodes of segmentation.launch.py, and ends when the source does.

ros2 launch seg_ros replay.launch.py source:=my_bag cloud:=true grid:=true rviz:=true
"""

from launch import LaunchDescription

from seg_ros.launching.description import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch("segmentation", "replay", "cloud", "grid")
