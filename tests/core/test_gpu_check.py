"""`make gpu-check` is for machines with torch and little else."""

import os
import subprocess
import sys

import pytest

from helpers import ROOT

ABSENT = ("openvino", "tensorrt", "tensorrt_rtx", "nncf", "av", "mcap", "rosbags", "apsw", "pycocotools", "rclpy")
SCRIPT = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT}))
sys.path += ["tests", "tests/kit"]
import conftest, benchmarks.networks, gpu.test_gpu, simulated_gpu
from seg_core.cli import main
simulated_gpu.simulate_gpu(setattr, compile_kernels=False)
gpu.test_gpu.on_gpu("torch", precision="fp32", size="32x32")(gpu.test_gpu.street(16, 12)[0]).stage_ms["device"]
sys.exit(main(["doctor"]))
"""


@pytest.mark.skipif(not os.environ.get("NUMBA_ENABLE_CUDASIM"), reason="this machine has a GPU")
def test_the_gpus_path_needs_neither_openvino_nor_tensorrt():
    pytest.importorskip("numba_cuda")
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "will use       torch fp16 on GPU 0" in done.stdout, done.stderr
