import shutil
import subprocess

import pytest

from helpers import ROOT


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_has_no_complaint_about_the_unit():
    done = subprocess.run(
        ["systemd-analyze", "verify", ROOT / "config/seg_ros.service"], capture_output=True, text=True
    )
    # An unknown key or a bad value is only a warning, which names the file.
    assert done.returncode == 0 and "seg_ros.service" not in done.stdout + done.stderr
