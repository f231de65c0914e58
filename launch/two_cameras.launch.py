"""An example to copy: one node and one model for a front and a rear camera."""

from launch import LaunchDescription

from seg_ros.launching.description import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch(defaults={"cameras": "[front, rear]", "front": "front/image", "rear": "rear/image"})
