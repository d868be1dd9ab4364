import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.errors import SourceError, UsageError
from spotter.video.address import may_be_live, parse_address, redact_url


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (0, "camera"),
        ("2", "camera"),
        ("/dev/video1", "camera"),
        ("./0", "file"),
        (Path("0"), "file"),
        ("-", "stdin"),
        (Path("-"), "file"),
        ("RTSP://host/a", "stream"),
        ("concat:a.mp4|b.mp4", "file"),
        ("pipe:0", "file"),
        (r"C:\clips\a.mp4", "file"),
    ],
)
def test_source_is_classified(source, kind):
    assert parse_address(source).kind == kind
    assert may_be_live(source) == (kind != "file")


@pytest.mark.parametrize("source", [None, True, 1.5, b"a.mp4", "", "a\0.mp4"])
def test_invalid_source_is_rejected(source):
    with pytest.raises(UsageError, match="source"):
        parse_address(source)


@pytest.mark.parametrize("scheme", ["ftp", "srt"])
def test_unsupported_scheme_is_rejected_without_credentials(scheme):
    with pytest.raises(SourceError, match=rf"^{scheme}://host/a: unsupported .*'{scheme}'.*rtsp"):
        parse_address(f"{scheme}://me:hunter2@host/a")


@given(st.text("ab1:/@#?%\\", max_size=5), st.text("ab1:/@#?%\\", max_size=5))
def test_credentials_with_any_characters_are_removed(prefix, suffix):
    for user in "me:", ":", "me@example.org:", "":
        name = redact_url(f"rtsp://{user}{prefix}XYZ{suffix}@host:554/live")
        assert name in ("rtsp://host:554/live", "rtsp://...")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://host/video?user=me&password=XYZ&size=2", "http://host/video"),
        ("http://host/clip.ts?XYZ#XYZ", "http://host/clip.ts"),
        ("http://XYZ@[::1]:80/", "http://[::1]:80"),
        ("http://host/clip.ts;session=XYZ", "http://host/..."),
        ("https://host/live/me/password/123.ts", "https://host/.../123.ts"),
        ("https://host/hls/3f9a1c7e.m3u8", "https://host/..."),
        ("rtsp://host/user=me_password=XYZ_channel=1", "rtsp://host/..."),
        ("rtsp://me:XYZ@host:554/stream2", "rtsp://host:554/stream2"),
        ("rtmp://host/live/streamkey", "rtmp://host/..."),
        ("udp://@239.0.0.1:1234?key=XYZ", "udp://239.0.0.1:1234"),
        ("rtsp:/me:XYZ@host/mistyped", "rtsp:/host/mistyped"),
        ("me:XYZ@host/live", "host/live"),
        ("host/clip.ts?jwt=XYZ", "host/clip.ts"),
    ],
)
def test_name_contains_only_host_and_plain_file_name(url, expected):
    address = parse_address(url)
    assert address.name == expected
    assert "XYZ" not in repr(address)


def test_file_names_are_unchanged(tmp_path):
    for name in "videos/logo@2x.png", r"C:\me@work\a.mp4", "why?.mp4":
        assert parse_address(name).name == name
    path = tmp_path / "12:30@gate?key=1.mp4"
    path.touch()
    assert parse_address(path).name == os.fspath(path)
