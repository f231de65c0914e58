"""The frames that INT8 is calibrated on."""

import numpy as np
import pytest

from helpers import ROOT, stripes
from seg_core import SegError
from seg_core.export.calibration import CALIBRATION_FRAMES, calibration_frames
from seg_core.media.images import write_image


def test_frames_are_spread_over_the_whole_source(tmp_path):
    for number in range(100):
        write_image(tmp_path / f"{number:03d}.png", np.full((8, 8, 3), number, np.uint8))
    numbers = [rgb[0, 0, 0] for rgb in calibration_frames(tmp_path)]
    assert len(set(numbers)) == CALIBRATION_FRAMES and (numbers[0], numbers[-1]) == (0, 98)


def test_a_cut_bag_is_reported_and_gives_its_good_frames(capsys):
    bag = ROOT / "tests/cases/footage/mcap_cut_by_power_loss/in.mcap"
    assert len(list(calibration_frames(bag))) > 1
    assert f"Going on with the frames of {bag} that can be read: " in capsys.readouterr().err


def test_a_bad_image_is_named_and_only_bad_ones_are_refused(tmp_path, capsys):
    (tmp_path / "1.png").write_text("junk")
    with pytest.raises(SegError, match="no frame of .* can be used: .*1.png"):
        list(calibration_frames(tmp_path))
    write_image(tmp_path / "2.png", stripes()[0])
    assert len(list(calibration_frames(tmp_path))) == 1 and "1.png" in capsys.readouterr().err
