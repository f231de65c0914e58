import os
import subprocess
import sys

from helpers import ROOT, stripes
from seg_core.media.images import write_image


def test_the_demo_uses_fast_dds_whatever_the_shell_has_chosen(tmp_path):
    write_image(tmp_path / "a.png", stripes()[0])
    command = [sys.executable, "-m", "seg_ros.demo", "--source", tmp_path / "a.png", "--out", tmp_path / "a.mp4"]
    environment = {**os.environ, "RMW_IMPLEMENTATION": "rmw_that_is_not_installed"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "frames came back" in done.stdout, done.stderr
