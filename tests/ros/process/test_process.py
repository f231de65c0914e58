import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from helpers import ROOT

STUCK_NODE = """
import sys, threading
from rclpy.node import Node
from seg_ros.process import main as process

class Stuck(Node):
    def __init__(self, owner):
        super().__init__("stuck")
        owner.start_thread(threading.Event().wait)
        print("started", flush=True)

process.THREAD_GRACE_SECONDS = 0.1
sys.exit(process.run_node("__main__", "Stuck"))
"""


def test_a_node_with_a_stuck_thread_leaves_no_shared_memory(domain):
    # It has the domain to itself: in Fast DDS, a process that ends abruptly amid discovery can crash its peer.
    environment = {**os.environ, "ROS_DOMAIN_ID": str(domain), "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}
    command = [sys.executable, "-c", STUCK_NODE]
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as node:
        try:
            assert "started\n" in node.stdout
            # Only a segment's owner keeps its lock file open.
            open_files = [Path(file.path) for file in psutil.Process(node.pid).open_files()]
            locks = [path for path in open_files if path.name.endswith("_el") and "port" not in path.name]
            segments = [lock.with_name(lock.name.removesuffix("_el")) for lock in locks]
            assert sum(segment.stat().st_size for segment in segments) > 64e6
            node.send_signal(signal.SIGTERM)
            assert node.wait(30) == 0
        finally:
            node.kill()
    assert not [path for path in segments + locks if path.exists()]
