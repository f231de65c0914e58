"""`seg predict` on one and on forty 1280x720 H.264 bags, and `seg report` on a million rows.

python -m benchmarks.drives VIDEO [forty] [search] [report]
"""

from __future__ import annotations

import argparse
import csv
import shutil
import tempfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from benchmarks.footage import encoded_second, write_bag
from benchmarks.predict import FPS, looped, measured
from seg_core.prediction.records import CameraRecord, RunRecord
from seg_core.prediction.table import KEY_COLUMNS, TABLE
from seg_core.prediction.thumbnails import SECONDS_BETWEEN_THUMBNAILS, THUMBNAILS

DRIVES = 40
ROWS = 1_000_000
SEARCH = ("--outputs", "none")


def predict(source: Path, *options: str) -> tuple[float, float]:
    out = source.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    return measured("predict", str(source), "--out", str(out), *options)


def rate(name: str, source: Path, frames: int, options: tuple[str, ...]) -> None:
    """The start-up is the time of a run that labels one frame."""
    start_up, _ = predict(source.with_name("single"), *options)
    seconds, megabytes = predict(source, *options)
    if (source.with_name("out") / TABLE).read_text().count("\n") != frames + 1:
        raise SystemExit(f"not all of {frames} frames were labelled")
    print(
        f"{name}, {frames} frames: {1000 * seconds / frames:.2f} ms a frame, or "
        f"{1000 * (seconds - start_up) / (frames - 1):.2f} without {start_up:.1f} s to start; {megabytes:.0f} MB",
        flush=True,
    )


def write_results(sample: Path, out: Path) -> None:
    """Forty long drives that repeat the sample's rows and thumbnails, with a pedestrian for 2 s in every 10."""
    record = CameraRecord.read(sample)
    assert record
    names = [entry.name for entry in record.classes]
    with (sample / TABLE).open(newline="") as file:
        shares = [row[len(KEY_COLUMNS) :] for row in csv.reader(file)][1:]
    with ZipFile(sample / THUMBNAILS) as archive:
        thumbnail = {Path(name).suffix: archive.read(name) for name in archive.namelist()[:2]}
    count = ROWS // DRIVES
    random = np.random.default_rng(0)
    RunRecord(settings=record.settings, is_finished=True).write(out)
    with (out / TABLE).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*KEY_COLUMNS, *names])
        for drive in (f"drive_{index}" for index in range(DRIVES)):
            record.model_copy(update={"drive": drive, "frames": count}).write(out / drive)
            for number, size in enumerate(random.uniform(0.005, 0.02, count).tolist()):
                row = shares[number % len(shares)]
                row[names.index("pedestrian")] = f"{size:.6g}" if number % (10 * FPS) < 2 * FPS else "0"
                writer.writerow([drive, record.camera, f"{number:06d}", f"{1e9 + number / FPS:.9f}", *row])
            with ZipFile(out / drive / THUMBNAILS, "w") as archive:
                for number in range(0, count, round(SECONDS_BETWEEN_THUMBNAILS * FPS)):
                    for suffix, content in thumbnail.items():
                        archive.writestr(f"{number:06d}{suffix}", content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the pictures to encode")
    parser.add_argument("parts", nargs="*", help="which of forty, search and report to measure; by default all")
    parser.add_argument("--frames", type=int, default=2400, help="in the one drive, and in the forty together")
    arguments = parser.parse_args()
    parts = arguments.parts or ["forty", "search", "report"]
    frames = arguments.frames // DRIVES * DRIVES
    packets = encoded_second(looped(arguments.source))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_bag(packets, folder / "single", 1)
        write_bag(packets, folder / "one", frames)
        predict(folder / "single")  # Fills the engine cache.
        if "search" in parts:
            rate("one drive, with pictures", folder / "one", frames, ())
        if "search" in parts or "forty" in parts:
            rate("one drive, without", folder / "one", frames, SEARCH)
        if "forty" in parts:
            for index in range(DRIVES):
                write_bag(packets, folder / f"forty/drive_{index}", frames // DRIVES)
            shutil.copytree(folder / "forty/drive_0", folder / "short")
            rate("one of the forty, without", folder / "short", frames // DRIVES, SEARCH)
            rate("forty drives, without", folder / "forty", frames, SEARCH)
        if "report" in parts:
            predict(folder / "one", *SEARCH, "--end", str(FPS))
            write_results(folder / "out", folder / "results")
            seconds, megabytes = measured("report", str(folder / "results"), "--find", "pedestrian+bicyclist")
            page = (folder / "results/report.html").stat().st_size / 1e6
            print(f"report on {ROWS:,} rows: {seconds:.1f} s and {megabytes:.0f} MB, for a page of {page:.1f} MB")


if __name__ == "__main__":
    main()
