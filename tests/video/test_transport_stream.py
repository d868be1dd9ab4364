"""Concatenated transport streams whose parts have different layouts."""

import io

import numpy as np
import pytest

from spotter.video import open_source
from spotter.video.byte_stream import FileStream
from spotter.video.transport_stream import TransportStreamPart
from tests.clips import write_clip
from tests.video.support import (
    create_numbered_frames,
    get_frame_number,
    read_frames,
)

OTHER_PID = {"mpegts_start_pid": "512"}
OTHER_PROGRAM = OTHER_PID | {"mpegts_service_id": "7", "mpegts_pmt_start_pid": "768"}
LAYOUTS = {
    "pid": {"container_options": OTHER_PID},
    "codec": {"codec": "mpeg2video"},
    "pid and codec": {"container_options": OTHER_PID, "codec": "mpeg2video"},
    "program": {"container_options": OTHER_PROGRAM},
}


def encode_parts(directory, layout):
    """Return three recordings of 30 frames; the second has `layout`."""
    return [
        write_clip(
            directory / "part.ts", create_numbered_frames(30, 30 * index), **options
        ).read_bytes()
        for index, options in enumerate([{}, LAYOUTS[layout], {}])
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_part_is_decoded_in_order(tmp_path, layout):
    (tmp_path / "a.ts").write_bytes(b"".join(encode_parts(tmp_path, layout)))
    with open_source(tmp_path / "a.ts") as source:
        frames = list(source)
    assert [(get_frame_number(f), f.index) for f in frames] == [(n, n) for n in range(90)]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(90) / 25, abs=0.05)
    assert source.ended_early is None
    clipped = read_frames(tmp_path / "a.ts", start=frames[50].time)
    assert [(f.index, f.time) for f in clipped] == [(f.index, f.time) for f in frames[50:]]


def test_join_is_found_after_a_truncated_packet(tmp_path):
    first, second, _ = encode_parts(tmp_path, "program")
    (tmp_path / "a.ts").write_bytes(first[:-100] + second)
    numbers = [get_frame_number(frame) for frame in read_frames(tmp_path / "a.ts")]
    assert numbers[-30:] == list(range(30, 60))


@pytest.mark.parametrize("read_size", [7, 188, 1000, 1 << 20])
def test_part_count_is_independent_of_read_size(tmp_path, read_size):
    recordings = encode_parts(tmp_path, "program")
    part, contents = TransportStreamPart(FileStream(io.BytesIO(b"".join(recordings)))), []
    while part:
        contents.append(b"".join(iter(lambda part=part: part.read(read_size), b"")))
        part = part.next_part
    assert len(contents) == 3
    for content, recording in zip(contents, recordings, strict=True):
        assert recording[188:] in content  # The first packet is the optional service description.
