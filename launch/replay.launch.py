"""Labels the frames of a bag, video or folder, and ends when they do."""

from launch import LaunchDescription

from seg_ros.launching.description import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch(replay=True)
