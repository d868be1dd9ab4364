"""Streams from servers on loopback."""

import re
import shutil
import subprocess
import threading
import time
import traceback
from itertools import islice, pairwise

import cv2
import numpy as np
import pytest

from spotter.errors import SourceError
from spotter.video import open_source, packets
from tests.clips import write_clip
from tests.video import rtsp
from tests.video.http_server import CHUNKED_HEADER, CLOSE_HEADER, encode_chunk, start_server
from tests.video.support import (
    assert_frame_sequence,
    create_numbered_frames,
    get_frame_number,
    read_frames,
)


@pytest.fixture
def http_server(tmp_path, no_threads_left):
    with start_server(tmp_path) as server:
        yield server


def write_playlist(path, frames, **options):
    options = {"hls_time": "1", "hls_list_size": "0", **options}
    return write_clip(
        path, frames, options={"g": "25", "sc_threshold": "0"}, container_options=options
    )


def encode_transport_stream(directory, frame_count, start_time=0):
    times = start_time + np.arange(frame_count) / 25
    frames = create_numbered_frames(frame_count)
    return write_clip(directory / "a.ts", frames, times=times, options={"bf": "0"}).read_bytes()


def iter_slowly(data, seconds):
    step = len(data) // 20 + 1
    for offset in range(0, len(data), step):
        yield data[offset : offset + step]
        time.sleep(seconds / 20)


def format_error_chain(error):
    chain = []
    while error:
        chain += [repr(error), *traceback.format_exception_only(error)]
        error = error.__cause__ or error.__context__
    return "".join(chain)


@pytest.mark.parametrize("supports_ranges", [False, True])
@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.m3u8", "index-last.mp4"])
def test_http_file_yields_every_frame(http_server, name, supports_ranges):
    http_server.supports_ranges = supports_ranges
    padding = {"x264-params": "nal-hrd=cbr:bitrate=2000:vbv-bufsize=2000:vbv-maxrate=2000:filler=1"}
    write_clip(
        http_server.directory / name, create_numbered_frames(100), options=padding | {"crf": "-1"}
    )
    with open_source(f"{http_server.url}/{name}") as source:
        time.sleep(0.1)
        assert_frame_sequence(list(source), range(100))
    assert (source.info.kind, source.info.live, source.ended_early) == ("stream", False, None)
    assert rtsp.PASSWORD not in repr(source.info)
    assert_frame_sequence(read_frames(f"{http_server.url}/{name}", start=3), range(75, 100))


def test_interrupted_download_resumes_at_the_same_byte(http_server):
    data = encode_transport_stream(http_server.directory, 100)
    http_server.supports_ranges, http_server.max_response_size = True, len(data) // 3
    with open_source(f"{http_server.url}/a.ts") as source:
        assert_frame_sequence(list(source), range(100))
    assert source.ended_early is None
    http_server.supports_ranges, http_server.max_response_size = False, len(data) * 2 // 3
    with open_source(f"{http_server.url}/a.ts") as source:
        assert len(list(source)) < 100
    assert "connection closed before the end" in source.ended_early


@pytest.mark.parametrize("frame_count", [50, 600])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_download_of_unknown_length_is_read_once(http_server, is_chunked, frame_count):
    data = encode_transport_stream(http_server.directory, frame_count)
    chunks = [CHUNKED_HEADER, encode_chunk(data), encode_chunk(b"")]
    http_server.get_response = lambda: chunks if is_chunked else [CLOSE_HEADER, data]
    with open_source(http_server.url) as source:
        assert [frame.index for frame in source] == list(range(frame_count))
    assert not source.info.live and source.ended_early is None
    assert len(http_server.requested_paths) == 1


def test_download_at_live_speed_is_not_repeated(http_server, monkeypatch):
    monkeypatch.setattr(packets, "_PROBE_INTERVAL", 0.0)
    monkeypatch.setattr(packets, "_MAX_LIVE_SPEED", np.inf)
    data = encode_transport_stream(http_server.directory, 50)
    http_server.get_response = lambda: [CLOSE_HEADER, data]
    with open_source(http_server.url) as source:
        assert source.info.live
        assert get_frame_number(list(source)[-1]) == 49
    assert len(http_server.requested_paths) == 2


@pytest.mark.parametrize(("second_start", "outage_count"), [(102, 0), (105, 1), (900, 1), (0, 1)])
def test_timestamp_jump_in_live_stream_is_an_outage(http_server, second_start, outage_count):
    first = encode_transport_stream(http_server.directory, 50, 100)
    second = encode_transport_stream(http_server.directory, 10, second_start)

    def iter_response():
        yield CHUNKED_HEADER + encode_chunk(first)
        yield from map(encode_chunk, iter_slowly(second, 0.2))  # Ends with no terminating chunk.

    http_server.get_response, frames = iter_response, []
    with open_source(http_server.url, reconnect=0) as source, pytest.raises(SourceError):
        frames.extend(source)
    assert source.info.live
    assert sum(frame.after_outage for frame in frames) == outage_count


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("name", ["a.ts", "a.m3u8"])
def test_https_requires_a_trusted_certificate(tmp_path, monkeypatch, name):
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    write_clip(tmp_path / name, create_numbered_frames(30))
    with start_server(tmp_path, (tmp_path / "cert.pem", tmp_path / "key.pem")) as server:
        with pytest.raises(SourceError, match="certificate verification failed"):
            open_source(f"{server.url}/{name}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert_frame_sequence(read_frames(f"{server.url}/{name}"), range(30))
        with pytest.raises(SourceError, match="Hostname mismatch"):
            open_source(f"{server.url}/{name}".replace("127.0.0.1", "localhost"))


def test_master_playlist_downloads_only_the_best_variant(http_server):
    directory, lines = http_server.directory, ["#EXTM3U"]
    for name, scale in ("low", 1), ("high", 3), ("medium", 2):
        (directory / name).mkdir()
        frames = [cv2.resize(f, None, fx=scale, fy=scale) for f in create_numbered_frames(50)]
        write_playlist(directory / name / "a.m3u8", frames)
        attributes = f"BANDWIDTH={scale}000,RESOLUTION={128 * scale}x{48 * scale}"
        lines += [f"#EXT-X-STREAM-INF:{attributes}", f"{name}/a.m3u8"]
    (directory / "master.m3u8").write_text("\r\n".join(lines) + "\r\n")
    for source in f"{http_server.url}/redirect/master.m3u8", directory / "master.m3u8":
        frames = read_frames(source)
        assert_frame_sequence(frames, range(50))
        assert frames[0].luma.shape == (144, 384)
    assert http_server.requested_paths[2:] == ["/high/a.m3u8", "/high/a0.ts", "/high/a1.ts"]


@pytest.mark.parametrize("supports_ranges", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"hls_flags": "single_file"},
        {"hls_segment_type": "fmp4"},
        {"hls_segment_type": "fmp4", "hls_flags": "single_file"},
        {"hls_enc": "1", "hls_enc_key": "0123456789abcdef"},
    ],
)
def test_hls_segment_formats_yield_every_frame(http_server, options, supports_ranges):
    http_server.supports_ranges = supports_ranges
    path = write_playlist(http_server.directory / "a.m3u8", create_numbered_frames(75), **options)
    path.write_text(re.sub(f"(file:)?{re.escape(str(path.parent))}/", "", path.read_text()))
    assert_frame_sequence(read_frames(f"{http_server.url}/a.m3u8"), range(75))


def test_missing_hls_segment_is_reported(http_server, capfd):
    write_playlist(http_server.directory / "a.m3u8", create_numbered_frames(75))
    (http_server.directory / "a1.ts").unlink()
    with open_source(f"{http_server.url}/a.m3u8") as source:
        assert [get_frame_number(frame) for frame in source] == [*range(25), *range(50, 75)]
        assert "404" in source.take_notices()[0]
    assert capfd.readouterr() == ("", "")


def test_live_playlist_is_paced_in_real_time(http_server):
    layout = {"hls_time": "1", "hls_flags": "omit_endlist"}
    write_clip(
        http_server.directory / "a.m3u8",
        create_numbered_frames(75),
        options={"g": "25"},
        container_options=layout,
    )
    start_clock = time.monotonic()
    with open_source(f"{http_server.url}/a.m3u8", timeout=2) as source:
        assert source.info.live
        assert all(frame.time <= time.monotonic() - start_clock for frame in islice(source, 8))


@pytest.mark.parametrize(("page", "cause"), [("missing", "404"), ("stalled", "timed out")])
def test_open_error_names_the_cause_without_password(http_server, capfd, page, cause):
    with pytest.raises(SourceError, match=f"/{page}: .*{cause}") as caught:
        open_source(f"{http_server.url}/{page}", timeout=0.3 if page == "stalled" else 30)
    assert rtsp.PASSWORD not in format_error_chain(caught.value) + "".join(capfd.readouterr())


def test_stalled_stream_times_out(http_server):
    frames = []
    with (
        open_source(f"{http_server.url}/camera", timeout=1, reconnect=0) as source,
        pytest.raises(SourceError, match=r"lost at .*timed out") as caught,
    ):
        frames.extend(source)
    assert source.info.live and frames[-1].last and get_frame_number(frames[-1]) >= 98
    assert all(before.time < after.time for before, after in pairwise(frames))
    assert rtsp.PASSWORD not in format_error_chain(caught.value)


def test_stop_interrupts_stalled_stream(http_server):
    with open_source(f"{http_server.url}/camera", timeout=3600) as source:
        while get_frame_number(next(source)) < 98:
            pass
        threading.Timer(0.2, source.stop).start()
        assert list(source)[-1].last


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}/a.ts\n#EXT-X-ENDLIST\n"),
        ("list.mp4", "ffconcat version 1.0\nfile {}/a.ts\n"),
    ],
)
def test_local_playlist_cannot_open_urls(http_server, name, text):
    write_clip(http_server.directory / "a.ts", create_numbered_frames(5))
    (http_server.directory / name).write_text(text.format(http_server.url))
    with pytest.raises(SourceError):
        open_source(http_server.directory / name)
    assert http_server.requested_paths == []


@pytest.mark.skipif(not rtsp.IS_AVAILABLE, reason="needs mediamtx and ffmpeg")
def test_rtsp_drops_stale_frames_and_reconnects(tmp_path, no_threads_left, capfd):
    clip = write_clip(
        tmp_path / "a.mp4", create_numbered_frames(250), options={"g": "5", "bf": "0"}
    )
    with rtsp.RtspServer(clip) as server, open_source(server.url, timeout=30) as source:
        assert source.info.live
        frames = []
        while len(frames) < 5 or frames[-1].dropped < 10:
            frames.append(next(source))
            time.sleep(0.12)
        assert frames[-1].dropped == frames[-1].index - frames[0].index - len(frames) + 1
        assert (
            get_frame_number(frames[-1]) - get_frame_number(frames[0])
            == frames[-1].index - frames[0].index
        )
        server.stop()
        time.sleep(0.5)
        server.start()
        while not (notices := source.take_notices()):
            frames.append(next(source))
        frames += islice(source, 3)
    steps = [after.time - before.time for before, after in pairwise(frames)]
    assert min(steps) > 0 and max(steps) > 0.5
    assert "restored" in notices[0]
    assert rtsp.PASSWORD not in repr((notices, source.info, capfd.readouterr()))
