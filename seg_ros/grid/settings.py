"""grid_node's parameters."""

from seg_ros.launching.arguments import CAMERA_SETTINGS
from seg_ros.masks.node import MASK_SETTINGS
from seg_ros.process.parameters import Setting

SETTINGS = {
    "cameras": Setting([""], "Names of several cameras; empty for one on `labels`."),
    "free_classes": Setting(["road"], "Names of the classes that are free ground.", changes="live"),
    "max_range": Setting(30.0, "Metres from the camera to the edge of grid and scan.", (0.5, 200), changes="live"),
    "resolution": Setting(0.1, "Metres along the side of a cell.", (0.005, 5), changes="live"),
    "frozen_check": Setting(True, "Leave out the masks of a picture that does not change.", changes="live"),
    "fixed_frame": Setting("", "A frame such as odom, in which to keep a map; empty for no map."),
    "class_costs": Setting([""], "Costs in the map, 0 to 100, such as sidewalk=60.", changes="live"),
    "memory": Setting(10.0, "Seconds for which the map keeps what has left the view.", (0.1, 3600), changes="live"),
    "moving_memory": Setting(
        0.0, "The same for people and vehicles; 0 for a fifth of memory.", (0, 3600), changes="live"
    ),
    "map_rate": Setting(30.0, "The most maps that are published in a second.", (0.1, 100)),
    "ground_frame": Setting("", "A TF frame level with the ground; empty for base_footprint, or else base_link."),
    "ground_z": Setting(0.0, "The ground's z in that frame; negative where the frame is above it.", (-100, 100)),
    "camera_height": Setting(0.0, "Metres above the ground, for a camera without TF; 0 takes TF's pose.", (0, 100)),
    "camera_pitch": Setting(0.0, "With camera_height: degrees below the horizontal.", (-90, 90), changes="live"),
    "rotate": Setting(0, "With camera_height: the clockwise turn that makes the camera's image upright.", (0, 270)),
    "scan_frame": Setting("", "The name of the frame on the ground below the camera; empty for NODE_ground."),
    **MASK_SETTINGS,
}
PER_CAMERA = {name: SETTINGS[name] for name in CAMERA_SETTINGS["grid"]}
