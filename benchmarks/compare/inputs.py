"""The benchmark's inputs, and the type in which each table reports its targets."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2

from benchmarks.busy_clips import render_busy_clips
from benchmarks.captions import film_videos
from benchmarks.captions.rendering import Backgrounds, VideoPlan, render_video

CAPTION_VIDEOS = [*film_videos.LATIN_VIDEOS, "zh_cn-portrait", "zh_tw-outline"]
CAPTION_SECONDS = 20  # The speed tables use this much of each caption video.


class Target(NamedTuple):
    name: str
    expected: str
    actual: str
    is_met: bool


class Clip(NamedTuple):
    path: Path
    end: float | None = None  # In seconds.


@dataclass(frozen=True)
class Inputs:
    data_directory: Path
    video_directory: Path  # Generated videos are cached here.
    sentences_path: Path
    seed: int
    clip_prefixes: tuple[str, ...]
    has_rapidocr: bool

    def is_selected(self, name: str) -> bool:
        return name.startswith(self.clip_prefixes)

    def list_clips(self) -> list[Clip]:
        """Return the selected real clips, busy clips and caption videos, rendering missing ones."""
        paths = sorted((self.data_directory / "video/text").iterdir())
        paths = [path for path in paths if path.suffix not in {".srt", ".tsv"}]
        photo_directory = self.data_directory / "eval/notext"
        paths += render_busy_clips(photo_directory, self.video_directory, self.seed)
        return [Clip(path) for path in paths if self.is_selected(path.name)] + [
            Clip(self.render_caption_video(name)[0], CAPTION_SECONDS)
            for name in filter(self.is_selected, CAPTION_VIDEOS)
        ]

    def render_caption_video(self, name: str) -> tuple[Path, VideoPlan]:
        """Return the path and the ground truth of the caption benchmark's video `name`."""
        sentences = json.loads(self.sentences_path.read_text("utf-8"))
        plan = film_videos.create_plan(name, self.seed, sentences)
        path = self.video_directory / f"{name}-{self.seed}.mp4"
        if not path.exists():
            photos = sorted(self.data_directory.glob("eval/notext/*"))
            clips = sorted(self.data_directory.glob("video/notext/*"))
            render_video(plan, Backgrounds([*filter(cv2.haveImageReader, photos)], clips), path)
        return path, plan
