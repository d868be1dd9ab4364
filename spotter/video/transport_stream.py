"""Splitting of concatenated MPEG transport streams where the video's PID or codec changes.

FFmpeg's demuxer keeps the layout that it found at the start, so each part needs its own container.
"""

import re
import zlib

from spotter.video.byte_stream import ByteStream

PACKET_SIZES = 188, 192, 204  # Bytes.
_PACKET_HEADER = rb"\x47[\x00-\x7f].[\x10-\x3f]"
_SIGNATURE = re.compile(
    rb".{0,203}?(?:%s)"
    % b"|".join(rb"(?:%s.{%d}){4}" % (_PACKET_HEADER, size - 4) for size in PACKET_SIZES),
    re.DOTALL,
)
# Sections are located by pattern and checksum, because a join can break the packet alignment.
_PMT_SECTION = re.compile(rb"\x02\xb0....\x00\x00[\xe0-\xff]", re.DOTALL)
_PAT_SECTION = re.compile(rb"\x00\xb0....\x00\x00", re.DOTALL)
_FINAL_PACKETS = re.compile(rb"(?:%s.{184}){4,}+(.{0,187})\Z" % _PACKET_HEADER, re.DOTALL)
_PAYLOAD_START_FLAG = 0x40
_PAT_PACKET = b"\x47\x40\x00"
_HISTORY_SIZE = 8 * 188  # Bytes in which the PAT precedes the PMT of a new recording.
_VIDEO_STREAM_TYPES = {0x01, 0x02, 0x10, 0x1B, 0x21, 0x24, 0x33, 0x42, 0xD1, 0xD2, 0xD4, 0xEA}
_REVERSED_BITS = bytes(int(f"{value:08b}"[::-1], 2) for value in range(256))


def is_transport_stream(header: bytes) -> bool:
    return bool(_SIGNATURE.match(header))


def ends_inside_payload(stream: ByteStream) -> bool:
    """Return whether the seekable transport stream `stream` is truncated inside a frame."""
    stream.seek(max((stream.size or 0) - _HISTORY_SIZE, 0))
    match = _FINAL_PACKETS.search(stream.peek(_HISTORY_SIZE))
    stream.seek(0)
    partial_packet = match[1] if match else b""
    return len(partial_packet) > 1 and not partial_packet[1] & _PAYLOAD_START_FLAG


class TransportStreamPart:
    """A file object that ends where `stream` changes its video layout."""

    def __init__(self, stream: ByteStream, initial_data: bytes = b"") -> None:
        self._stream, self._pending = stream, initial_data
        self._history = b""
        self._videos: dict[int, tuple[int, int]] = {}  # Program number to stream type and PID.
        self.next_part: TransportStreamPart | None = None  # Set when this part has ended.

    def read(self, size: int, /) -> bytes:
        if self.next_part:
            return b""
        data = self._pending[:size] or self._stream.read(size)
        self._pending = self._pending[size:]
        window = self._history + data
        for match in _PMT_SECTION.finditer(window):
            section = _extract_section(window, match.start())
            if not section or match.start() + len(section) <= len(self._history):
                continue
            if (start := self._find_join(window, match.start(), section)) is not None:
                self.next_part = TransportStreamPart(self._stream, window[start:] + self._pending)
                return window[len(self._history) : start]
        self._history = window[-_HISTORY_SIZE:]
        return data

    def _find_join(self, window: bytes, pmt_offset: int, pmt: bytes) -> int | None:
        """Return the offset in `window` of the next part, if `pmt` starts one."""
        program, video = int.from_bytes(pmt[3:5]), _parse_video_stream(pmt)
        if video is None or self._videos.get(program) == video:
            return None
        window_start = max(pmt_offset - _HISTORY_SIZE, 0)
        pat_offset = window.rfind(_PAT_PACKET, window_start, pmt_offset)
        if program in self._videos:
            return pat_offset if pat_offset >= 0 else max(pmt_offset - 5, 0)
        if self._videos and pat_offset >= 0:
            programs = _parse_programs(window[pat_offset:pmt_offset])
            if programs and programs.isdisjoint(self._videos):
                return pat_offset
        self._videos[program] = video
        return None


def _extract_section(data: bytes, offset: int) -> bytes | None:
    """Return the table section at `offset` if its CRC-32/MPEG-2 checksum is valid."""
    section = data[offset : offset + 3 + data[offset + 2]]
    return section if zlib.crc32(section.translate(_REVERSED_BITS)) == 0xFFFFFFFF else None


def _parse_programs(packet: bytes) -> set[int]:
    match = _PAT_SECTION.search(packet, len(_PAT_PACKET))
    pat = (match and _extract_section(packet, match.start())) or b""
    return {int.from_bytes(pat[offset : offset + 2]) for offset in range(8, len(pat) - 4, 4)}


def _parse_video_stream(pmt: bytes) -> tuple[int, int] | None:
    """Return the stream type and the PID of the first video in a PMT section."""
    offset = 12 + (int.from_bytes(pmt[10:12]) & 0xFFF)
    while offset + 5 <= len(pmt) - 4:
        if pmt[offset] in _VIDEO_STREAM_TYPES:
            return pmt[offset], int.from_bytes(pmt[offset + 1 : offset + 3]) & 0x1FFF
        offset += 5 + (int.from_bytes(pmt[offset + 3 : offset + 5]) & 0xFFF)
    return None
