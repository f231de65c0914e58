"""An example to copy: one node and one model for a front and a rear camera.

    ros2 launch seg_ros two_cameras.launch.py front:=/front/image_raw rear:=/rear/image_raw rear.rotate:=180

The included file sees every argument of this one, also those that are only given on the command line.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare


def generate_launch_description() -> LaunchDescription:
    segmentation = PathJoinSubstitution([FindPackageShare("seg_ros"), "launch", "segmentation.launch.py"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("cameras", default_value="front,rear", description="The cameras' names."),
            DeclareLaunchArgument("front", default_value="front/image", description="The front camera's topic."),
            DeclareLaunchArgument("rear", default_value="rear/image", description="The rear camera's topic."),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(segmentation)),
        ]
    )
