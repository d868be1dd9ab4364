"""Compare Spotter with the fastest CPU OCR engine, and check the speed targets.

    python -m benchmarks.compare DATA VIDEO_DIRECTORY --sentences FILE [--tables TABLE ...]

DATA contains `video/text` with a `words.tsv`, `video/notext` and `eval`. Generated videos are
cached in VIDEO_DIRECTORY; `benchmarks.captions` describes FILE. Requires the `bench` extra and
Linux.
"""

import argparse
from pathlib import Path

from benchmarks.compare import images, processes, video
from benchmarks.compare.inputs import Inputs
from benchmarks.peers import BASELINE
from benchmarks.report import print_table, process_clip
from spotter.core.resources import SAMPLES
from spotter.core.thread_pool import count_available_cores

# Each function prints its tables, and may yield targets.
REPORTS = {
    "video": video.report_video,
    "subtitles": video.report_subtitles,
    "photos": images.report_photos,
    "crops": images.report_crops,
    "gate": images.report_gate,
    "cores": processes.report_cores,
    "start": processes.report_start,
    "memory": processes.report_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("video_directory", type=Path)
    parser.add_argument("--sentences", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=REPORTS, default=list(REPORTS))
    parser.add_argument("--clips", nargs="+", default=[""], help="prefixes of clip names")
    parser.add_argument("--seed", type=int, default=0, help="of the generated videos")
    parser.add_argument("--rapidocr", action="store_true", help="add it to photos and crops")
    arguments = parser.parse_args()
    arguments.video_directory.mkdir(parents=True, exist_ok=True)
    inputs = Inputs(
        arguments.data_directory,
        arguments.video_directory,
        arguments.sentences,
        arguments.seed,
        tuple(arguments.clips),
        arguments.rapidocr,
    )
    print(f"{count_available_cores()} cores; the baseline is {BASELINE}")
    process_clip(SAMPLES / "demo.mp4")  # Loads the models and kernels.
    targets = [target for name in arguments.tables for target in REPORTS[name](inputs) or ()]
    if rows := [[*target[:3], "yes" if target.is_met else "**no**"] for target in targets]:
        print_table("Targets", "work | target | measured | met", rows)


if __name__ == "__main__":
    main()
