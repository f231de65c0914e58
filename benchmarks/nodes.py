"""Our node over DDS on loopback, with labels and overlay subscribed: python -m benchmarks.nodes"""

from __future__ import annotations

import click
import rclpy

from benchmarks.trial import Scenario, Trial, run_trial
from seg_core.media.sizes import Size
from seg_ros.demo.local_run import keep_to_loopback

SMALL = Size(480, 360)
HD = Size(1280, 720)
AT_30_HZ = [
    Scenario(SMALL, 30),
    Scenario(HD, 30),
    Scenario(HD, 30, jpeg=True),
    Scenario(HD, 30, jpeg=True, overlay=False),
    Scenario(Size(2048, 1024), 30),
    Scenario(HD, 30, cameras=4),
    Scenario(Size(3840, 2160), 30),
    Scenario(Size(3840, 2160), 30, jpeg=True, overlay=False),
]
HEADING = "| camera | FPS | returned | p50 ms | p99 ms | CPU % | MB | first mask s |\n" + "|---" * 8 + "|"


def row(scenario: Scenario, trial: Trial) -> str:
    return (
        f"| {scenario} | {sum(trial.rates):.1f} | {trial.share_returned:.1%} | {trial.latency(50):.0f} "
        f"| {trial.latency(99):.0f} | {trial.cpu_percent:.0f} | {max(trial.megabytes):.0f} "
        f"| {trial.first_mask_seconds:.1f} |"
    )


def details(scenario: Scenario, trial: Trial) -> str:
    cameras = [values for values in trial.diagnostics.values() if "received" in values]
    names = ("received", "labelled", "dropped", "rejected")
    counts = {name: sum(int(each[name]) for each in cameras) for name in names}
    stages = {name.removesuffix("_ms_p50"): value for name, value in cameras[0].items() if name.endswith("_ms_p50")}
    memory = f"{trial.megabytes[0]:.0f} to {trial.megabytes[-1]:.0f} MB"
    return f"{scenario}: {counts}; {memory}; median ms {stages}"


@click.command(help=__doc__)
@click.option("--source", default="", help="A folder or video to take frames from.  [default: drawn ones]")
@click.option("--seconds", default=15, help="Of each run.")
@click.option("--only", default="", help="Only the cameras whose description starts with this.")
def main(source: str, seconds: int, only: str) -> None:
    keep_to_loopback()
    rclpy.init(args=[])
    notes = []
    click.echo(HEADING)
    for scenario in AT_30_HZ:
        if str(scenario).startswith(only):
            trial = run_trial(scenario, source, seconds)
            click.echo(row(scenario, trial))
            notes.append(details(scenario, trial))
    click.echo("\n" + "\n".join(notes))
    rclpy.shutdown()


if __name__ == "__main__":
    main()
