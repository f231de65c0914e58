"""An example to copy: one node and one model for a front and a rear camera."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

CAMERAS = ["front", "rear"]


def generate_launch_description() -> LaunchDescription:
    topics = [DeclareLaunchArgument(name, default_value=f"{name}/image", description="Its topic.") for name in CAMERAS]
    segmentation = Node(
        package="seg_ros",
        executable="segmentation_node",
        parameters=[{"cameras": CAMERAS}],
        remappings=[(f"{name}/image", LaunchConfiguration(name)) for name in CAMERAS],
        output="screen",
    )
    return LaunchDescription([*topics, segmentation])
