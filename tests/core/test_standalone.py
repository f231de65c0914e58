"""What the product must do without: a network, and on the CPU, torch."""

import os
import subprocess
import sys

import data_sets
from helpers import ROOT, street
from seg_core.media.images import write_image

# Records and stops every attempt to reach a host, here and in forked children. Unix sockets are local.
WATCH_THE_NETWORK = """
import sys
def watch(event, arguments):
    is_remote = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    if is_remote or event in ("socket.getaddrinfo", "socket.gethostbyname", "urllib.Request"):
        print("CONTACT", event, arguments, flush=True)
        raise OSError("no network in this test")
sys.addaudithook(watch)
"""


def run(script, home):
    # The libraries also keep quiet when they see CI.
    switches = ("TELEMETRY", "JENKINS", "TF_BUILD")
    kept = {name: value for name, value in os.environ.items() if name != "CI" and not any(s in name for s in switches)}
    done = subprocess.run(
        [sys.executable, "-c", script], env={**kept, "HOME": str(home)}, cwd=ROOT, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_nothing_contacts_an_outside_service(tmp_path):
    data, out = str(data_sets.camvid(tmp_path / "data")), str(tmp_path / "run")
    (tmp_path / "intel").mkdir()
    (tmp_path / "intel/openvino_telemetry").write_text("1")
    script = f"""{WATCH_THE_NETWORK}
from seg_core.cli import main
small = ["steps=1", "batch_size=2", "augment.crop=64x64", "input_size=96x64"]
assert main(["train", "config/recipes/camvid.yaml", "--data", {data!r}, "--out", {out!r}, *small]) == 0
assert main(["eval", "--model", {out!r}, "--data", {data!r}]) == 0
assert main(["export", {out!r}, "--precision", "fp16"]) == 0
print("END")
import contextlib, socket
with contextlib.suppress(OSError):
    socket.getaddrinfo("localhost", 80)
"""
    product, _, control = run(script, tmp_path).partition("END")
    assert "CONTACT" not in product
    assert "CONTACT" in control


def test_the_cpu_path_needs_only_the_base_install(tmp_path):
    write_image(tmp_path / "a.png", street(200, 100)[0])
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "onnxruntime", "nncf", "safetensors", "rclpy", "matplotlib"]))
from seg_core.cli import main
sys.stderr = sys.stdout
assert main(["predict", {str(tmp_path / "a.png")!r}, "--out", {str(tmp_path / "out")!r}]) == 0
assert main(["predict", {str(tmp_path / "a.png")!r}, "--out", {str(tmp_path / "other")!r}, "--backend", "torch"]) == 1
"""
    printed = run(script, tmp_path)
    assert "openvino int8" in printed and "torch is not installed" in printed


def test_doctor_build_and_bench_say_what_runs(seg):
    assert "will use       openvino int8" in seg("doctor", "--backend", "openvino")
    assert "Ready for 1280x720" in seg("build", "--camera", "1280x720", "--backend", "openvino")
    table = seg("bench", "--camera", "128x96", "--size", "128x96", "--frames", "2", "--backend", "torch").splitlines()
    assert table[2].startswith("baseline") and table[3].startswith("torch")
