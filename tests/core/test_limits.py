"""Small files that stand for huge ones, and values that no parser expects."""

import struct
import tracemalloc

import pytest
import zstandard

from bags import STAMPS, image, write_messages
from seg_core import SegError
from seg_core.media.bags import decompression
from seg_core.media.opening import open_source
from seg_core.model.class_file import load_label_set
from seg_core.support.settings import parse_yaml, read_json

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
BAD_YAML = {
    "aliases": (LAUGHS, "limit of 200,000 values"),
    "merges": (MERGES, "limit of 200,000 values"),
    "a long text repeated": (f"[&a {'x' * 50_000}{', *a' * 500}]", "limit of 200,000 values"),
    "an alias of itself": ("&a [*a]", "limit of 200,000 values"),
    "nested lists": ("[" * 5000 + "]" * 5000, "limit of 50 levels"),
    "nested blocks": ("- " * 5000 + "a", "limit of 50 levels"),
    "long": ("#" * (5 << 20), "limit of 4 MiB"),
    "no number": ("[a, !!int b]", "not valid YAML"),
    "no truth": ("[a, !!bool b]", "not valid YAML"),
    "a table as a key": ("{[[a]]: b}", "not valid YAML"),
    "another version": ("%YAML 1.9\n---\n[a, b]", "not valid YAML"),
}


@pytest.mark.parametrize("kind", BAD_YAML)
def test_yaml_past_a_limit_or_beyond_sense_is_refused(tmp_path, kind):
    text, cause = BAD_YAML[kind]
    (tmp_path / "classes.yaml").write_text(text)
    with pytest.raises(SegError, match=f"classes.yaml.*{cause}"):
        load_label_set(tmp_path / "classes.yaml")


def test_aliases_and_merges_as_people_use_them():
    assert parse_yaml("a: &usual {x: 1}\nb: {<<: *usual, y: 2}", "text") == {"a": {"x": 1}, "b": {"x": 1, "y": 2}}


def test_a_class_named_like_a_date_keeps_its_name(tmp_path):
    names = ("2024-13-45", "2024-01-05", "2024-01-05T10:00:00Z")
    (tmp_path / "classes.yaml").write_text("".join(f"- {name}\n" for name in names))
    assert load_label_set(tmp_path / "classes.yaml").names == names


def test_deeply_nested_json_is_refused(tmp_path):
    (tmp_path / "a.json").write_text("[" * 200_000 + "]" * 200_000)
    with pytest.raises(SegError, match="a.json is nested too deeply"):
        read_json(tmp_path / "a.json")


def zstd_of_zeros(mebibytes, start=b""):
    packer = zstandard.ZstdCompressor(level=1).compressobj()
    return packer.compress(start) + packer.flush() + zstandard.compress(bytes(1 << 20)) * mebibytes


def mcap_of_one_chunk(stated_length):
    packed = zstd_of_zeros(4096)
    chunk = struct.pack("<QQQII4sQ", 0, 0, stated_length, 0, 4, b"zstd", len(packed)) + packed
    return b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, len(chunk)) + chunk


@pytest.mark.parametrize(
    ("content", "cause", "most_mebibytes"),
    [
        (lambda: mcap_of_one_chunk(4 << 30), "over the limit of 256 MiB", 10),
        (lambda: mcap_of_one_chunk(1000), "damaged at byte 8", 10),
        (lambda: mcap_of_one_chunk(0), "over the limit of 256 MiB", 270),
        (lambda: zstd_of_zeros(4096, b"\x89MCAP0\r\n" + struct.pack("<BQ", 5, 1 << 29)), "limit of 256 MiB", 10),
    ],
    ids=["stated", "understated", "unstated", "compressed as a whole"],
)
def test_a_bag_that_unpacks_to_gigabytes_is_refused_unread(tmp_path, content, cause, most_mebibytes):
    (tmp_path / "a.mcap").write_bytes(content())
    open_source(write_messages(tmp_path / "imports", "mcap_zstd", [("/eye", STAMPS[0], image(STAMPS[0]))]))
    tracemalloc.start()
    try:
        with pytest.raises(SegError, match=cause):
            open_source(tmp_path / "a.mcap")
        assert tracemalloc.get_traced_memory()[1] < most_mebibytes << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("storage", ["mcap_zstd", "mcap_lz4", "mcap_plain", "db3_message", "ros1_bz2", "ros1_lz4"])
def test_every_storage_holds_to_the_limit(tmp_path, monkeypatch, storage):
    bag = write_messages(tmp_path / "bag", storage, [("/eye", stamp, image(stamp)) for stamp in STAMPS])
    monkeypatch.setattr(decompression, "MAX_RECORD_BYTES", 10_000)
    with pytest.raises(SegError, match="over the limit"):
        for frame in open_source(bag).frames():
            frame.read()
