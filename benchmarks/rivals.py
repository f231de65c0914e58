"""Ours beside what a user might pick instead, at 1280x720 with labels and overlay. Each figure is a median of rounds.

python -m benchmarks.rivals --source VIDEO [--release CHECKOUT] [--ultralytics default|fp32]...
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import click
import numpy as np
import openvino
import rclpy

from benchmarks import peer
from benchmarks.camera import camera_frames
from benchmarks.trial import Scenario, our_node, run_trial
from seg_core.media.sizes import Size
from seg_core.model.folder import load_model
from seg_ros.demo.local_run import keep_to_loopback

CAMERA = Size(1280, 720)
SPEEDING_UP = Scenario(CAMERA, hertz=20, growth=1.27)
SPEEDING_UP_SECONDS = 12
ROOT = Path(__file__).parents[1]
OURS = "seg_ros"


def time_libraries(contenders: dict[str, list[str]], frames: Path, rounds: int) -> None:
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, arguments in contenders.items():
            command = [sys.executable, str(ROOT / "benchmarks/library.py"), str(frames), *arguments]
            runs[name].append(json.loads(subprocess.check_output(command).splitlines()[-1]))
    click.echo("\n| library | call | ms | times ours |\n|---|---|---|---|")
    for name, timed in runs.items():
        for call in timed[0]:
            ratio = median(run[call] / ours[call] for run, ours in zip(timed, runs[OURS], strict=True))
            click.echo(f"| {name} | {call} | {median(run[call] for run in timed):.2f} | {ratio:.2f} |")


def time_nodes(contenders: dict[str, list[str]], source: str, rounds: int) -> None:
    runs: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, command in contenders.items():
            runs[name].append(run_trial(SPEEDING_UP, source, SPEEDING_UP_SECONDS, command).best_rate())
    click.echo("\n| node | highest FPS | ours as a multiple |\n|---|---|---|")
    for name, rates in runs.items():
        click.echo(f"| {name} | {median(rates):.0f} | {median(np.divide(runs[OURS], rates)):.2f} |")


@click.command(help=__doc__)
@click.option("--source", default="", help="A folder or video to take frames from.  [default: drawn ones]")
@click.option("--release", type=click.Path(exists=True, resolve_path=True), help="A checkout of an earlier release.")
@click.option(
    "--ultralytics", multiple=True, type=click.Choice(["default", "fp32"]), help="Its precisions, if installed."
)
@click.option("--rounds", default=3)
@click.option("--only", type=click.Choice(["library", "nodes"]))
def main(source: str, release: str | None, ultralytics: tuple[str, ...], rounds: int, only: str | None) -> None:
    keep_to_loopback()
    size = load_model().input_size_for(CAMERA)
    processor = [openvino.Core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "INFERENCE_PRECISION_HINT")]
    click.echo(f"{processor[0]}; network input {size}; OpenVINO's default precision here is {processor[1]}")
    libraries = {OURS: ["seg_ros", str(ROOT)]}
    nodes = {
        OURS: our_node(SPEEDING_UP._replace(steady=False)),
        "ours, with steady labels": our_node(SPEEDING_UP),
        "computes nothing": ["-m", "benchmarks.plain_node"],
    }
    if release:
        libraries["earlier release"] = ["seg_ros", release]
        script = "import sys; sys.path.insert(0, sys.argv.pop(1)); import seg_ros.segmentation_node as n; n.main()"
        nodes["earlier release"] = ["-c", script, release, "--ros-args", "--log-level", "error"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Before Ultralytics is imported, since it changes how Pillow opens files.
        np.save(folder / "frames.npy", camera_frames(source, CAMERA))
        if ultralytics:
            export, onnx = peer.export(folder, size)
            command = [sys.executable, "-m", "seg_core", "import", str(onnx), "--out", str(folder / "imported")]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            libraries["its network, imported"] = ["seg_ros", str(ROOT), str(folder / "imported")]
            for precision in ultralytics:
                libraries[f"Ultralytics, {precision}"] = ["ultralytics", str(ROOT), str(export), precision]
            nodes[f"Ultralytics, {ultralytics[0]}"] = ["-m", "benchmarks.plain_node", str(export), ultralytics[0]]
        if only != "nodes":
            time_libraries(libraries, folder / "frames.npy", rounds)
        if only != "library":
            rclpy.init(args=[])
            time_nodes(nodes, source, rounds)
            rclpy.shutdown()


if __name__ == "__main__":
    main()
