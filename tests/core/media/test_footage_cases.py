"""Inputs after users' reports. Each case.json has the command and the right answer."""

import json
import shutil

import av
import numpy as np
import pytest
from PIL import Image

from bags import read_bag, stamp_ns
from helpers import ROOT
from seg_core.cli import main

CASES = ROOT / "tests/cases/footage"
DAMAGE = {"mcap_cut_by_power_loss": "in.mcap is truncated", "video_with_a_hole": "frames 50 to 59 cannot be read"}
REMARKS = {"video_of_two_cameras": "tracks 1 (192x112), 2 (192x112); track 1 is read", "heic_of_tiles": "blind"}
IMAGES = {"folder_of_avif": ["a", "b"], "heic_of_tiles": ["in"], "tiff_with_alpha": ["in"]}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "out" not in path.parts}


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.iterdir()))
def test_the_case_gives_its_right_answer(name, tiny_model, tmp_path, monkeypatch, capfd):
    folder = shutil.copytree(CASES / name, tmp_path / "case")
    case, before = json.loads((folder / "case.json").read_text()), snapshot(folder)
    check = case["check"]
    monkeypatch.chdir(folder)
    # Otherwise a slow machine reports its progress among the errors.
    monkeypatch.setattr("seg_core.support.progress.SECONDS_BETWEEN_PIPED_REPORTS", 3600)
    code = main([*case["run"][0].split(), "--model", str(tiny_model)])
    errors = capfd.readouterr().err.splitlines()
    assert code == (name in DAMAGE) and len(errors) == (name in DAMAGE | REMARKS), errors
    assert all((DAMAGE | REMARKS)[name] in line for line in errors)
    assert snapshot(folder) == before

    names = sorted(path.stem for path in (folder / "out/labels").iterdir())
    if name in IMAGES:
        assert names == IMAGES[name]
    else:
        numbers = [*range(50), *range(60, 100)] if "hole" in name else range(check.get("frames") or check["count"])
        assert list(map(int, names)) == list(numbers)
        with av.open(folder / "out/overlay.mp4") as video:
            assert len(list(video.decode(video=0))) == len(numbers)
            assert "fps" not in check or video.streams.video[0].average_rate == check["fps"]
    if "stamp" in check:
        stamps = [stamp_ns(mask) for mask in read_bag(folder / "out/bag")["/segmentation/labels"]]
        assert stamps[check["stamp"][0]] - stamps[0] == check["stamp"][1] * 1e9
    if "frames" in check:
        expected = np.asarray(Image.open(folder / "expected_frame.png").convert("RGB"), int)
        if name == "heic_of_tiles":
            expected = np.tile(expected, (384, 512, 1))
            expected[:64, :64] = (230, 20, 20)
        for overlay in read_bag(folder / "out/bag")["/segmentation/overlay"]:
            assert np.abs(overlay.data.reshape(expected.shape) - expected).mean() < (4 if "hdr" in name else 3)
