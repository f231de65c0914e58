"""An example to copy and edit: the three nodes for one camera and one LiDAR, with nothing but launch_ros.

TF must connect the camera and the LiDAR to base_link, and base_link to odom.
"""

from launch import LaunchDescription
from launch.actions import Shutdown
from launch_ros.actions import Node

IMAGE = "/camera/image_raw"
CAMERA_INFO = "/camera/camera_info"
POINTS = "/points"
# True for a topic such as image_rect.
RECTIFIED = False
FIXED_FRAME = "odom"


def generate_launch_description() -> LaunchDescription:
    segmentation = Node(
        package="seg_ros",
        executable="segmentation_node",
        parameters=[{"model": "lite"}],
        remappings=[("image", IMAGE)],
        output="screen",
        on_exit=Shutdown(),
    )
    masks = [("labels", "segmentation/labels"), ("camera_info", CAMERA_INFO)]
    cloud = Node(
        package="seg_ros",
        executable="cloud_node",
        parameters=[{"rectified": RECTIFIED, "fixed_frame": FIXED_FRAME}],
        remappings=[*masks, ("points", POINTS)],
        output="screen",
        on_exit=Shutdown(),
    )
    grid = Node(
        package="seg_ros",
        executable="grid_node",
        parameters=[{"rectified": RECTIFIED, "fixed_frame": FIXED_FRAME, "free_classes": ["road"]}],
        remappings=masks,
        output="screen",
        on_exit=Shutdown(),
    )
    return LaunchDescription([segmentation, cloud, grid])
