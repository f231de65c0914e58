from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from seg_ros.cloud.pairing import CloudMaskPairer


def message(ms):
    stamp = SimpleNamespace(sec=ms // 1000, nanosec=ms % 1000 * 10**6)
    return SimpleNamespace(ms=ms, header=SimpleNamespace(stamp=stamp))


def outcomes(events):
    """For each cloud in turn, its stamp and its mask's, or None."""
    out = []
    pairing = CloudMaskPairer(0.05, lambda cloud, mask: out.append((cloud.ms, mask.ms)), lambda: out.append(None))
    for count, (kind, ms) in enumerate(events, 1):
        getattr(pairing, f"add_{kind}")(message(ms), 0)
        assert len(out) + len(pairing) == sum(kind == "cloud" for kind, _ in events[:count])
        assert len(pairing) <= 15
    pairing.release_ready(10)
    assert not len(pairing)
    return out


@given(st.lists(st.tuples(st.sampled_from(["cloud", "mask"]), st.integers(0, 1500)), max_size=50))
def test_every_cloud_comes_out_once_whatever_the_order(events):
    out = outcomes(events)
    assert len(out) == sum(kind == "cloud" for kind, _ in events)
    assert all(abs(cloud - mask) <= 50 for cloud, mask in filter(None, out))


def test_a_cloud_takes_the_nearest_mask_rather_than_the_first_that_would_do():
    assert outcomes([("mask", 0), ("mask", 33), ("cloud", 60), ("mask", 66)]) == [(60, 66)]


def test_a_cloud_whose_frame_was_dropped_is_counted():
    events = [("cloud", 0), ("mask", 0), ("cloud", 100), ("cloud", 200), ("mask", 200), ("cloud", 300)]
    assert outcomes(events) == [(0, 0), None, (200, 200), None]


def test_a_looping_bag_loses_no_cloud():
    for order in (("cloud", "mask"), ("mask", "cloud")):
        stamps = list(range(0, 1000, 100)) * 2
        assert outcomes([(kind, ms) for ms in stamps for kind in order]) == [(ms, ms) for ms in stamps]
