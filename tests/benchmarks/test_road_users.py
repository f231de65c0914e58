import numpy as np

from benchmarks.road_users import KINDS, count
from seg_core.training.labelling.coco_boxes import ImageBox


def box(category, x, y, width, height):
    return ImageBox(category, x / 640, y / 360, (x + width) / 640, (y + height) / 360)


def test_people_are_found_by_a_quarter_of_a_tall_box_and_bikes_count_for_precision():
    claimed = np.zeros((360, 640), bool)
    claimed[0:6, 0:10] = claimed[0:5, 100:110] = claimed[0:10, 200:216] = True
    boxes = [box("person", 0, 0, 10, 24), box("rider", 100, 0, 10, 24), box("person", 300, 0, 9, 23)]
    counts = count(claimed, [*boxes, box("bike", 200, 0, 10, 30)], KINDS["people"])
    assert counts == {"boxes": 2, "found": 1, "pixels": 270, "right": 240}


def test_the_bonnet_costs_vehicles_no_precision():
    claimed = np.zeros((360, 640), bool)
    claimed[251:] = True
    assert count(claimed, [], KINDS["vehicles"])["pixels"] == 640
