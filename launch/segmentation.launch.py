"""Labels a camera's frames."""

from launch import LaunchDescription

from seg_ros.launching.description import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch()
