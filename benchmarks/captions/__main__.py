"""Burn subtitles over moving backgrounds, extract them again, and score the result.

    python -m benchmarks.captions OUTPUT_DIRECTORY --sentences FILE --photos DIRECTORY

Videos are cached in OUTPUT_DIRECTORY. FILE is JSON that maps each language code to a sorted list of
subtitle lines. Requires ffmpeg with libass, and Debian's fonts-liberation2, fonts-open-sans,
fonts-lato, fonts-noto-core and fonts-noto-cjk.
"""

import argparse
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2

from benchmarks.captions import film_videos, short_videos
from benchmarks.captions.extractors import run_baseline, run_spotter
from benchmarks.captions.rendering import Backgrounds, render_video
from benchmarks.captions.scoring import HIGH_SCORE, format_counts, score_cues, score_lines
from benchmarks.peers import BASELINE
from benchmarks.report import print_table

GROUPS = {
    "latin": film_videos.LATIN_VIDEOS,
    "other": film_videos.OTHER_VIDEOS,
    "short": short_videos.SHORT_VIDEOS,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = [*GROUPS, *(name for names in GROUPS.values() for name in names)]
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--sentences", type=Path, required=True)
    parser.add_argument("--photos", type=Path, required=True, help="photographs without text")
    parser.add_argument("--clips", type=Path, nargs="+", default=[], help="videos without text")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=names,
        default=list(GROUPS),
        metavar="NAME",
        help="groups (latin, other, short) or videos",
    )
    parser.add_argument(
        "--baseline", type=int, metavar="STEP", help=f"also run {BASELINE} on every STEP-th frame"
    )
    parser.add_argument("--verbose", action="store_true", help="list each cue that is not exact")
    return parser.parse_args()


def iter_results(arguments: argparse.Namespace) -> Iterator[tuple[str, str, str, Counter]]:
    """Yield the group, the video name, the extractor name and the counts of each run."""
    sentences = json.loads(arguments.sentences.read_text(encoding="utf-8"))
    photos = [path for path in sorted(arguments.photos.iterdir()) if cv2.haveImageReader(str(path))]
    for group, names in GROUPS.items():
        generator = short_videos if group == "short" else film_videos
        for name in (name for name in names if {name, group} & set(arguments.only)):
            plan, language = (
                generator.create_plan(name, arguments.seed, sentences),
                name.split("-")[0],
            )
            video = arguments.output_directory / f"{name}-{arguments.seed}.mp4"
            if not video.exists():
                render_video(plan, Backgrounds(photos, arguments.clips), video)
            for extractor in ("Spotter", BASELINE) if arguments.baseline else ("Spotter",):
                start_time = time.process_time()
                if extractor == BASELINE:
                    cues, lines = run_baseline(video, plan.caption_band, arguments.baseline), []
                else:
                    cues, lines = run_spotter(video)
                counts = Counter(cpu_seconds=time.process_time() - start_time)
                counts += score_cues(plan, cues, language, arguments.verbose)
                yield group, name, extractor, counts + score_lines(plan, lines, language)


def iter_table_rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    def format_row(name: str, extractor: str, counts: Counter) -> list[str]:
        return [name, extractor, *format_counts(counts), f"{counts['cpu_seconds']:.1f}"]

    totals = defaultdict(Counter)
    for group, name, extractor, counts in iter_results(arguments):
        totals[group, extractor] += counts
        yield format_row(name, extractor, counts)
    for (group, extractor), counts in totals.items():
        yield format_row(f"**{group}**", extractor, counts)


def main() -> None:
    arguments = parse_arguments()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    header = (
        "video | extractor | cues | exact cues (F) | character error | "
        f"exact lines of score {HIGH_SCORE} or more | CPU seconds"
    )
    print_table(f"Subtitles, seed {arguments.seed}", header, iter_table_rows(arguments))


if __name__ == "__main__":
    main()
