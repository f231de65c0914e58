"""What importing us does to a program, and what our own programs set before their libraries load."""

import os
import subprocess
import sys

from helpers import ROOT, stripes
from seg_core.media.images import write_image


def run(script, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OPENCV", "OPENBLAS"))}
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_using_the_library_leaves_opencvs_logging_and_pillows_limits_alone(tiny_model):
    use = """
import sys, numpy, seg_core, seg_core.cli, seg_core.media.opening, seg_core.media.video
seg_core.Segmenter(sys.argv[1], "openvino")(numpy.zeros((64, 96, 3), "uint8"))
"""
    observe = """
import io, os, warnings, cv2, PIL.Image
print(getattr(cv2.utils, "logging", cv2).getLogLevel(), [name for name in os.environ if name.startswith("OPENCV")])
print(PIL.Image.MAX_IMAGE_PIXELS)
warnings.showwarning = lambda message, *_: print(message)
PIL.Image.open(io.BytesIO(b"P5 10000 10000 255 "))
"""
    alone = run(observe)
    assert "exceeds limit" in alone and run(use + observe, tiny_model) == alone


def test_predict_limits_the_threads_before_numpy_and_opencv_load(tiny_model, tmp_path):
    write_image(tmp_path / "a.png", stripes()[0])
    script = """
import os, sys
class Watch:
    def find_spec(self, name, *_):
        if name in ("numpy", "cv2"):
            print(name, os.environ.get("OPENBLAS_NUM_THREADS"), os.environ.get("OPENCV_FOR_THREADS_NUM"))
sys.meta_path.insert(0, Watch())
from seg_core.cli import main
sys.exit(main(sys.argv[1:]))
"""
    printed = run(script, "predict", tmp_path / "a.png", "--out", tmp_path / "out", "--model", tiny_model)
    assert set(printed.splitlines()[:-1]) == {"numpy 1 1", "cv2 1 1"}
