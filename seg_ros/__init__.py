"""The ROS 2 nodes. The maths is in seg_core."""
