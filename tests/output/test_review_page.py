"""The review page, in Chromium."""

import json
import os
import shutil
from dataclasses import replace

import cv2
import pytest

import spotter
from spotter.cli.main import main
from spotter.results import Keyframe
from tests.archive.support import write_index
from tests.clips import create_background, write_clip
from tests.output.fakes import BOTTOM_POLYGON, TOP_POLYGON, create_line, create_run

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="requires Chromium on PATH")

UPPER_ROW_POLYGON = tuple((x, y - 22) for x, y in BOTTOM_POLYGON)
MOVED_POLYGON = tuple((x + 80, y) for x, y in TOP_POLYGON)


def describe_line(text, start, end, polygon=BOTTOM_POLYGON, **fields):
    defaults = {"score": 0.99, "caption": True, "time": start + 0.2}
    return {"text": text, "start": start, "end": end, "polygon": polygon} | defaults | fields


LINES = [
    describe_line("Gate 12 is open", 0.2, 1),
    describe_line("Gate l3", 1, 2, score=0.8),
    describe_line("is closed", 2, 3, score=0.6),
    describe_line("Café", 3.2, 4),
    describe_line(
        "EXIT",
        *(0, 4, TOP_POLYGON),
        caption=False,
        time=2,
        keyframes=[
            {"time": 0, "polygon": TOP_POLYGON, "visible": True},
            {"time": 4, "polygon": MOVED_POLYGON, "visible": True},
        ],
    ),
]


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Root cannot use the sandbox.
        browser = playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not is_root)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def page(shared_page):
    """A page with empty storage. Any script error or CSP violation fails the test."""
    errors = []

    def record_error(error):
        errors.append(error)

    def record_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    shared_page.on("pageerror", record_error)
    shared_page.on("console", record_violation)
    yield shared_page
    shared_page.remove_listener("pageerror", record_error)
    shared_page.remove_listener("console", record_violation)
    shared_page.evaluate("localStorage.clear()")
    assert not errors


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "clip #1 é?.mp4"
    return write_clip(path, [create_background()] * 100, options={"g": "25"})


@pytest.fixture
def open_page(page, tmp_path, video_path):
    """A function that converts `lines` from a saved result to a page, and opens it."""

    def open_lines(lines=LINES, source=video_path):
        result = {"format": 1, "source": str(source), "width": 320, "height": 180, "duration": 4}
        (tmp_path / "result.json").write_text(json.dumps(result | {"lines": lines}))
        spotter.save(tmp_path / "result.json", tmp_path / "review.html")
        page.goto((tmp_path / "review.html").as_uri())

    return open_lines


def assert_texts(page, expected):
    fields = page.locator(".item textarea")
    expect(fields).to_have_count(len(expected))
    assert fields.evaluate_all("fields => fields.map(field => field.value)") == expected


def download_text(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label, exact=True).click()
    return download.value.path().read_text("utf-8")


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def convert_result(path, suffix):
    spotter.save(path, path.with_suffix(suffix), overwrite=True)
    return path.with_suffix(suffix).read_text("utf-8")


def test_items_are_marked_sorted_and_filtered(page, open_page):
    open_page()
    assert_texts(page, ["Gate 12 is open", "Gate l3", "is closed", "Café"])
    expect(page.locator(".item img")).to_have_count(4)
    expect(page.locator(".doubtful .score")).to_have_text(["doubtful 0.80", "doubtful 0.60"])
    page.check("#doubtful-first")
    assert_texts(page, ["is closed", "Gate l3", "Gate 12 is open", "Café"])
    page.fill("#filter", "CAFE")
    assert_texts(page, ["Café"])
    page.fill("#filter", "")
    page.select_option("#view", "others")
    assert_texts(page, ["EXIT"])


def test_click_shows_frame_with_interpolated_box(page, open_page):
    open_page()
    page.select_option("#view", "all")
    expect(page.locator("#transport")).to_be_visible()
    page.locator(".crops").last.click()
    expect(page.locator("#clock")).to_have_text("00:00:03.4")
    page.locator(".crops").first.click()
    expect(page.locator("#clock")).to_have_text("00:00:02.0")
    left = float(page.get_attribute("#boxes polygon", "points").split(",")[0])
    assert left == pytest.approx(140, abs=0.1)


def test_seek_includes_start_time_of_container(page, open_page, tmp_path):
    options = {"output_ts_offset": "7"}
    video = write_clip(tmp_path / "a.mkv", [create_background()] * 25, container_options=options)
    open_page(source=video)
    expect(page.locator("#clock")).to_have_text("00:00:00.4")
    assert page.evaluate("video.currentTime") == pytest.approx(7.4, abs=0.01)


@pytest.mark.parametrize("is_missing", [False, True])
def test_page_works_without_playable_video(page, open_page, video_path, tmp_path, is_missing):
    source = tmp_path / "clip.mp4"
    if not is_missing:
        shutil.copy(video_path, source)
    open_page(source=source)
    source.write_text("not a video")
    page.reload()
    expect(page.locator("#fallback")).to_be_visible()
    expect(page.locator("#stills image")).to_have_count(0 if is_missing else 1)
    expect(page.locator("#boxes polygon")).to_have_count(1)
    page.set_input_files("#video-file", video_path)
    expect(page.locator("#clock")).to_have_text("00:00:00.4")


def test_keyboard_edits_survive_reload_and_are_downloaded(page, open_page, tmp_path):
    open_page()
    press_keys(page, "n", "Enter", "Backspace", "Backspace", "1", "3", "Tab")
    page.keyboard.type("1,25")
    press_keys(page, "Enter", "m", "ArrowDown", "Delete", "Home", "Enter", "Tab", "Tab")
    press_keys(page, "ArrowUp", "Escape")
    page.reload()
    assert_texts(page, ["Gate 12 is open", "Gate 13\nis closed"])
    expected = (
        "1\n00:00:00,200 --> 00:00:01,040\nGate 12 is open\n\n"
        "2\n00:00:01,250 --> 00:00:03,000\nGate 13\nis closed\n\n"
    )
    assert download_text(page, "SRT") == expected
    (tmp_path / "edited.json").write_text(download_text(page, "JSON"), "utf-8")
    assert convert_result(tmp_path / "edited.json", ".srt") == expected


def test_invalid_time_is_rejected_and_undo_restores_items(page, open_page):
    open_page()
    original = download_text(page, "VTT")
    for value, cause in ("soon", "expected seconds"), ("5", "before the end"):
        page.locator("[name=start]").first.fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text(cause)
    press_keys(page, "Escape", "Delete", "m", "c")
    assert_texts(page, ["Café"])
    press_keys(page, "z", "z", "Control+z")
    assert download_text(page, "VTT") == original


def test_watermark_is_dropped_and_split_cues_are_joined(page, open_page):
    watermarks = ("@user01", 0, 1.5), ("@userO1", 1.5, 4)
    lines = [describe_line(*each, UPPER_ROW_POLYGON) for each in watermarks]
    open_page([*lines, describe_line("Hello", 1, 2), describe_line("Bye", 3, 4)])
    page.locator("#repeats button").first.click()
    assert download_text(page, "VTT") == (
        "WEBVTT\n\n00:00:01.000 --> 00:00:02.000\nHello\n\n00:00:03.000 --> 00:00:04.000\nBye\n\n"
    )


def test_selected_substring_is_dropped_from_every_item(page, open_page):
    open_page()
    press_keys(page, "Enter", "Home", *["Shift+ArrowRight"] * 4)
    page.get_by_role("button", name="Drop everywhere").click()
    assert_texts(page, ["12 is open", "l3", "is closed", "Café"])


def test_markup_stays_text_and_downloads_equal_writers(page, open_page, tmp_path):
    texts = [
        "</script><img src=x onerror=document.title=1>",
        "<!--<script> $data ${x} $& &amp; &é;",
        "{\\an8} a\\Nb --> <i>c</i>\x1b\u202e",
        "مرحبا 12",
    ]
    lines = [describe_line(text, start, start + 1) for start, text in enumerate(texts)]
    lines[0]["polygon"] = TOP_POLYGON
    open_page(lines, source="<b>$title.mp4")
    assert_texts(page, texts)
    assert page.title() == "<b>$title.mp4 · Spotter"
    for label in "SRT", "VTT":
        expected = convert_result(tmp_path / "result.json", f".{label.lower()}")
        assert download_text(page, label) == expected


def test_unedited_json_download_equals_json_writer(page, tmp_path):
    keyframes = Keyframe(0.4, TOP_POLYGON), Keyframe(1, MOVED_POLYGON)
    sign = replace(create_line(None, polygon=TOP_POLYGON, fixed=False), keyframes=keyframes)
    run = create_run(sign, create_line("Gate 12 is open", 2, 4))
    spotter.save(run, tmp_path / "review.html", tmp_path / "result.json")
    page.goto((tmp_path / "review.html").as_uri())
    expected = json.loads((tmp_path / "result.json").read_bytes())
    assert json.loads(download_text(page, "JSON")) == expected


def test_large_list_renders_only_visible_rows(page, open_page):
    open_page([describe_line(f"Cue {n}", 2 * n, 2 * n + 1) for n in range(2000)], "missing.mp4")
    press_keys(page, "End", "Enter", "!", "Escape")
    expect(page.locator("[aria-current] textarea")).to_have_value("Cue 1999!")
    expect(page.locator("[aria-current]")).to_be_in_viewport()
    assert page.locator(".item").count() == 2000
    assert page.locator(".item textarea").count() < 100


def test_image_is_embedded(page, tmp_path, shared_engine):
    cv2.imwrite(tmp_path / "blank.png", create_background())
    spotter.save(spotter.spot(tmp_path / "blank.png", engine=shared_engine), tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#stills image")).to_have_count(1)
    expect(page.locator("#fallback")).to_be_hidden()


def test_search_page_shows_thumbnails_and_plays_hit(page, video_path, tmp_path):
    lines_by_path = {video_path.name: ["Gates", "Gate 12"], "gone.mp4": ["Gate 7"]}
    index = write_index(tmp_path / "index", video_path.parent, lines_by_path)
    assert main(["search", "gate", str(index), "-o", str(tmp_path / "hits.html")]) == 0
    page.goto((tmp_path / "hits.html").as_uri())
    assert_texts(page, ["Gate 12", "Gate 7", "Gates"])
    expect(page.locator("img.thumbnail")).to_have_count(2)
    expect(page.locator("#clock")).to_have_text("00:00:01.2")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#fallback")).to_be_visible()
    hits = json.loads(download_text(page, "JSON"))
    assert [(hit["source"], hit["match"]) for hit in hits] == [
        (video_path.name, "exact"),
        ("gone.mp4", "exact"),
        (video_path.name, "prefix"),
    ]
