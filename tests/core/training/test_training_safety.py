"""A training run's folder, with a second run, a kill and a full disk."""

import resource
import subprocess
import sys

import pytest
from test_training import command

import data_sets
from helpers import ROOT, waiting_inside


def test_a_second_run_is_refused_and_a_killed_ones_drafts_are_cleared_away(refused, tmp_path):
    out = tmp_path / "run"
    first = waiting_inside("exclusive_use(folder), atomic_path(folder / 'checkpoint.ckpt')", out)
    arguments = command("camvid", tmp_path / "no data", out, "steps=1")
    try:
        assert f"another run is writing to {out}" in refused(*arguments)
        assert any(out.glob(".partial-*"))
    finally:
        first.kill()
        first.wait()
    assert "no data" in refused(*arguments)
    assert not any(out.iterdir())


@pytest.mark.parametrize("room", [150, 200_000], ids=["for the log", "for the checkpoint"])
def test_a_full_disk_is_one_line(tmp_path, room):
    arguments = command("camvid", data_sets.camvid(tmp_path / "data"), tmp_path / "run", "steps=2")
    done = subprocess.run(
        [sys.executable, "-m", "seg_core", *map(str, arguments)],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    last = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert last.startswith(f"error: {tmp_path / 'run'}") and "File too large" in last
