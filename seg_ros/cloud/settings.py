"""cloud_node's parameters, apart from the node so that the launch files can read them where tf2 is missing."""

from seg_ros.masks.node import MASK_SETTINGS
from seg_ros.process.parameters import Setting

SETTINGS = {
    "fixed_frame": Setting("", "A frame such as odom, to correct for motion between the two stamps.", changes="live"),
    "max_skew": Setting(0.05, "The most seconds between the stamps of a cloud and its mask.", (1e-6, 10)),
    "occlusion_angle": Setting(1.5, "Degrees; over the gap between beams. 0 hides no points.", (0, 10), changes="live"),
    "drop_classes": Setting([""], "Names of classes whose points are left out; also `unlabelled`.", changes="live"),
    "object_range": Setting(50.0, "Metres from the camera within which objects are found.", (1, 300), changes="live"),
    **MASK_SETTINGS,
}
