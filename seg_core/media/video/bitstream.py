"""Parses the headers of H.264 and H.265 packets, to find key frames and lost packets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

START_CODE = b"\0\0\1"
HEAD_BYTES = 1024
H264_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class PacketInfo(NamedTuple):
    has_picture: bool
    is_key_frame: bool = False
    follows_a_gap: bool = False
    # An H.265 RASL picture: it follows a key frame in the stream, but refers to pictures before it.
    is_leading: bool = False


def _nal_units(packet: bytes) -> Iterator[bytes]:
    """The start of each NAL unit, without its emulation prevention bytes."""
    offset = packet.find(START_CODE)
    if offset < 0:
        raise ValueError("it has no start code")
    while offset >= 0:
        offset += len(START_CODE)
        yield packet[offset : offset + HEAD_BYTES].replace(b"\0\0\3", b"\0\0")
        offset = packet.find(START_CODE, offset)


class _BitReader:
    def __init__(self, data: bytes) -> None:
        self._value = int.from_bytes(data, "big")
        self._left = 8 * len(data)

    def take(self, count: int) -> int:
        if count > self._left:
            raise ValueError("it is cut short")
        self._left -= count
        taken = self._value >> self._left
        self._value &= (1 << self._left) - 1
        return taken

    def exp_golomb(self) -> int:
        zeros = self._left - self._value.bit_length()
        return self.take(2 * zeros + 1) - 1

    def skip_scaling_list(self, size: int) -> None:
        scale = 8
        for _ in range(size):
            code = self.exp_golomb()
            scale = (scale + ((code + 1) // 2 if code % 2 else -(code // 2))) % 256
            if not scale:
                return


class H264Parser:
    """FFmpeg conceals a lost H.264 packet without reporting it, so we look for jumps in frame_num."""

    SLICE, IDR_SLICE, SEI, SPS = 1, 5, 6, 7
    RECOVERY_POINT = 6
    INTRA = 2

    def __init__(self) -> None:
        self._frame_num_bits = 0
        self._colour_plane_bits = 0
        self._last_reference: int | None = None

    def parse(self, packet: bytes) -> PacketInfo:
        """Raises ValueError for junk."""
        is_recovery_point = False
        for unit in _nal_units(packet):
            bits = _BitReader(unit)
            is_reference = bool(bits.take(3))
            kind = bits.take(5)
            if kind == self.SPS:
                self._read_sps(bits)
            elif kind == self.SEI:
                is_recovery_point |= bits.take(8) == self.RECOVERY_POINT
            elif kind in (self.SLICE, self.IDR_SLICE):
                bits.exp_golomb()  # first_mb_in_slice
                is_intra = bits.exp_golomb() % 5 == self.INTRA
                follows_a_gap = self._frame_num_jumps(bits, is_reference) and kind != self.IDR_SLICE
                return PacketInfo(True, is_intra or is_recovery_point, follows_a_gap)
        return PacketInfo(False)

    def _frame_num_jumps(self, bits: _BitReader, is_reference: bool) -> bool:
        if not self._frame_num_bits:
            return False
        bits.exp_golomb()  # pic_parameter_set_id
        bits.take(self._colour_plane_bits)
        number = bits.take(self._frame_num_bits)
        last = self._last_reference
        if is_reference:
            self._last_reference = number
        return last is not None and (number - last) % (1 << self._frame_num_bits) > 1

    def _read_sps(self, bits: _BitReader) -> None:
        """As far as log2_max_frame_num_minus4, in section 7.3.2.1.1 of the standard."""
        profile = bits.take(8)
        bits.take(16)  # Constraints and level.
        bits.exp_golomb()  # seq_parameter_set_id
        self._colour_plane_bits = 0
        if profile in H264_PROFILES_WITH_CHROMA_FORMAT:
            has_full_chroma = bits.exp_golomb() == 3
            if has_full_chroma:
                self._colour_plane_bits = 2 * bits.take(1)
            bits.exp_golomb()  # Luma depth.
            bits.exp_golomb()  # Chroma depth.
            bits.take(1)  # Lossless.
            if bits.take(1):
                for index in range(12 if has_full_chroma else 8):
                    if bits.take(1):
                        bits.skip_scaling_list(16 if index < 6 else 64)
        self._frame_num_bits = bits.exp_golomb() + 4


class H265Parser:
    """An H.265 picture lists its references, so FFmpeg itself reports a lost one."""

    PICTURES = range(32)
    KEY_FRAMES = range(16, 22)
    LEADING = (8, 9)

    def parse(self, packet: bytes) -> PacketInfo:
        """Raises ValueError for junk."""
        for unit in _nal_units(packet):
            kind = _BitReader(unit[:1]).take(7)
            if kind in self.PICTURES:
                return PacketInfo(True, kind in self.KEY_FRAMES, is_leading=kind in self.LEADING)
        return PacketInfo(False)
