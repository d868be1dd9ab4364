import shutil

import cv2
import pytest

import spotter
from tests.archive.support import SEGMENT_SECONDS
from tests.clips import create_caption_frames, draw_text, write_clip


@pytest.fixture(scope="session")
def indexed_archive(tmp_path_factory, two_captions):
    """A directory with `videos` and their `index`, and the report of the batch."""
    directory = tmp_path_factory.mktemp("indexed")
    videos = directory / "videos"
    for name in "east", "west":
        (videos / name).mkdir(parents=True)
    shutil.copy(two_captions, videos / "east/clip.mp4")
    write_clip(videos / "west/clip.mp4", create_caption_frames([("Arrivals", 2, 8)], 10))
    # Twelve seconds, split at 4 s and 8 s. Lines end at a split time, cross one, or cross both.
    captions = [("Morning", 5, 40), ("Evening", 40, 55), ("Tickets", 70, 90), ("Morning", 100, 120)]
    frames = [
        draw_text(frame, "Station", (20, 40)) for frame in create_caption_frames(captions, 120)
    ]
    write_clip(videos / "long.MKV", frames, rate=10, options={"g": "15"})
    cv2.imwrite(str(videos / "sign.png"), create_caption_frames([("Museum", 0, 1)], 1)[0])
    (videos / "broken.mp4").write_text("words " * 99)
    (videos / "notes.txt").touch()
    return directory, spotter.batch(videos, directory / "index", segment=SEGMENT_SECONDS, threads=2)


@pytest.fixture
def moved_archive(indexed_archive, tmp_path):
    """A copy of that directory, with new file timestamps."""
    return shutil.copytree(indexed_archive[0], tmp_path / "moved", copy_function=shutil.copy)
