"""Labels a live camera, and on request its point clouds and the ground.

    ros2 launch seg_ros segmentation.launch.py image:=/camera/image_raw grid:=true rviz:=true

Every parameter of the nodes is an argument; --show-args lists them. To write a launch file of your own, include this
one as two_cameras.launch.py does, or copy vehicle.launch.py, which starts the same nodes by hand.
"""

from launch import LaunchDescription

from seg_ros.launching.description import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch("segmentation", "cloud", "grid")
