"""The real cv_bridge, under the system's Python, as an independent reader of image messages."""

import pickle
import subprocess

import numpy as np
import pytest

SCRIPT = """
import pickle, sys, cv_bridge, sensor_msgs.msg
bridge, results = cv_bridge.CvBridge(), []
for fields, wanted in pickle.load(sys.stdin.buffer):
    if "format" in fields:
        image = bridge.compressed_imgmsg_to_cv2(sensor_msgs.msg.CompressedImage(**fields), wanted)
    else:
        image = bridge.imgmsg_to_cv2(sensor_msgs.msg.Image(**fields), wanted)
    results.append((image.shape, image.tobytes()))
pickle.dump(results, sys.stdout.buffer)
"""


def judge(messages):
    """From (fields, wanted encoding) pairs to uint8 arrays."""
    system = ["/usr/bin/env", "-i", "/usr/bin/python3", "-c"]
    if subprocess.run([*system, "import cv_bridge, sensor_msgs"], capture_output=True).returncode:
        pytest.skip("Debian's python3-cv-bridge and python3-sensor-msgs are not installed")
    output = subprocess.run([*system, SCRIPT], input=pickle.dumps(messages), stdout=subprocess.PIPE, check=True).stdout
    return [np.frombuffer(data, np.uint8).reshape(shape) for shape, data in pickle.loads(output)]
