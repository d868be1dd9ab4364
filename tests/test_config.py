import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.config import EngineConfig, Region, parse_time
from spotter.errors import UsageError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3.2", 3.2), ("3,2", 3.2), ("00:00:03,200", 3.2), ("1:02:03.5", 3723.5), ("3s", 3),
        ("1m30s", 90), ("2h", 7200), ("5 min", 300), ("250ms", 0.25), (7, 7),
    ],
)  # fmt: skip
def test_time_syntax(text, expected):
    assert parse_time(text) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["", "s", "-3", "1,200", "3x", "1:2:3:4", -1, float("nan")])
def test_invalid_or_ambiguous_time_is_named(text):
    with pytest.raises(UsageError, match="time="):
        parse_time(text)


@given(st.integers(0, 10**8))
def test_srt_timestamps_parse_exactly(ms):
    text = f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}"
    assert parse_time(text) == pytest.approx(ms / 1000)


@pytest.mark.parametrize(
    "region", ["0,288,640,72", "0,80%,100%,20%", "0,0.8,1,0.2", (0, 0.8, 1, 0.2)]
)
def test_pixels_percentages_and_fractions_give_one_rectangle(region):
    assert Region.parse(region).to_rectangle(640, 360) == (0, 288, 640, 360)


@pytest.mark.parametrize("region", ["1,2,3", "0,0,0,9", "0,0.8,640,0.2", "a,b,c,d"])
def test_invalid_region_is_named(region):
    with pytest.raises(UsageError, match="region="):
        EngineConfig(region=region)


def test_equivalent_keywords_give_equal_configs():
    first = EngineConfig(reader="none", region="0,0,50%,50%", script="Latin", threads=1)
    assert first == EngineConfig(reader=None, region=[(0, 0, "50%", "50%")], script=["latin"])
    assert first != EngineConfig(reader=None, script="latin")
