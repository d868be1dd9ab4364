"""Writes the samples: `python -m spotter.training.synthesis.clips samples`."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import cyclopts
import numpy as np

from spotter.captions.cues import Cue
from spotter.core.geometry import Array, rectangle_to_quad
from spotter.output.line_store import FORMAT
from spotter.output.subtitles import format_subrip_entry
from spotter.training.bank_lines import Typeface, compose_page, create_defects, scan_to_gray
from spotter.training.synthesis.station import WHITE, YELLOW, Canvas, draw_station

FRAME_RATE = 25  # Frames per second; caption times are whole frames.
_CAPTION_FONT_SIZE = 0.056  # Fraction of the frame height.
_CAPTION_PITCH = 1.3  # Ems between rows.
_CAPTION_BASELINE = 0.93  # Of the last row, as a fraction of the frame height.
_CRF = "23"  # The default constant rate factor of x264.
_FAX_FONT = Path("/usr/share/fonts/truetype/liberation2/LiberationSerif-Regular.ttf")
_FAX_LINES = "Order 4471 leaves North Harbour on Tuesday.", "Quote reference KX82-TQ5 at the gate."


@dataclass(frozen=True)
class Clip:
    name: str
    size: tuple[int, int]
    keyframes: tuple[tuple[float, float, float, float], ...]  # Time, left, top, height.
    captions: tuple[Cue, ...] = ()
    has_signs: bool = True

    @property
    def frame_count(self) -> int:
        return round(self.keyframes[-1][0] * FRAME_RATE)

    def compute_camera_matrix(self, time: float) -> Array:
        """Return the scene-to-frame affine matrix at `time`, with smoothstep interpolation."""
        keyframes = np.array(self.keyframes)
        index, fraction = divmod(np.interp(time, keyframes[:, 0], np.arange(len(keyframes))), 1)
        eased = index + fraction * fraction * (3 - 2 * fraction)
        left, top, height = (
            np.interp(eased, np.arange(len(keyframes)), v) for v in keyframes.T[1:]
        )
        return np.asarray(np.array([[1, 0, -left], [0, 1, -top]]) * self.size[1] / height)


def _create_cues(*cues: tuple[float, float, str]) -> tuple[Cue, ...]:
    return tuple(Cue(text, start, end, top=False) for start, end, text in cues)


CLIPS = (
    Clip(
        "demo",
        (1280, 720),
        (
            (0, 0, 50, 630),
            (1.6, 0, 50, 630),
            (5.6, 560, 70, 570),
            (7, 560, 70, 570),
            (11, 1080, 50, 630),
            (12, 1080, 50, 630),
        ),
        _create_cues(
            (0.4, 2.4, "Welcome to North Harbour."),
            (2.6, 5.2, "The 09:15 to Zürich is on time\nand leaves from platform 4."),
            (5.2, 7.4, "Is there time for a café crème?"),
            (7.8, 10, "- Sí, señor. Ten minutes.\n- Then make it two, please!"),
            (10.2, 11.8, "Have a pleasant journey."),
        ),
    ),
    Clip("signs", (640, 360), ((0, 240, 60, 480), (3, 660, 90, 500))),
    Clip(
        "captions",
        (640, 360),
        ((0, 0, 100, 600), (5, 300, 100, 600)),
        _create_cues(
            (0.4, 1.6, "Gate 12 is open"),
            (1.6, 2.8, "Gate 13 is open"),
            (3.2, 4.8, "The night train to Málaga\nleaves at a quarter past nine."),
        ),
        has_signs=False,
    ),
)


def _render_frame(clip: Clip, scene: Array, time: float) -> Array:
    matrix = clip.compute_camera_matrix(time)
    matrix[:, 2] += (matrix[0, 0] - 1) / 2  # To pixel-centre coordinates.
    return cv2.warpAffine(scene, matrix, clip.size, borderMode=cv2.BORDER_REPLICATE)


def _draw_caption(canvas: Canvas, cue: Cue) -> None:
    height, width = canvas.image.shape[:2]
    rows, size = cue.text.split("\n"), height * _CAPTION_FONT_SIZE
    for rows_below, row in zip(range(len(rows) - 1, -1, -1), rows, strict=True):
        position = width / 2, height * _CAPTION_BASELINE - rows_below * size * _CAPTION_PITCH
        canvas.draw_text(
            row, position, size, YELLOW if row.startswith("-") else WHITE, is_outlined=True
        )


def _encode_clip(clip: Clip, scene: Array, path: Path) -> None:
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", FRAME_RATE, {"crf": _CRF, "preset": "fast"})
        stream.codec_context.width, stream.codec_context.height = clip.size
        for index in range(clip.frame_count):
            image = _render_frame(clip, scene, index / FRAME_RATE)
            for cue in clip.captions:
                if round(cue.start * FRAME_RATE) <= index < round(cue.end * FRAME_RATE):
                    canvas = Canvas(image.astype(np.float32))
                    _draw_caption(canvas, cue)
                    image = cv2.convertScaleAbs(canvas.image)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        output.mux(stream.encode(None))


def _create_ground_truth(clip: Clip, station: Canvas) -> list[dict[str, object]]:
    """Return a record for each caption row, and for each sign line while it is fully visible."""

    def create_record(
        text: str, start: float, end: float, box: Array, caption: bool
    ) -> dict[str, object]:
        polygon = rectangle_to_quad(*box).astype(float).round(1).tolist()
        times = {"start": start, "end": end, "time": start}
        return {"text": text, **times, "caption": caption, "polygon": polygon}

    lines = []
    matrices = np.array(
        [clip.compute_camera_matrix(index / FRAME_RATE) for index in range(clip.frame_count)]
    )
    for text, box in station.lines:
        corners = np.einsum("fij,cj->fci", matrices, np.c_[box.reshape(2, 2), [1, 1]])
        visible_frames = np.flatnonzero(
            ((corners >= 0) & (corners <= clip.size)).all((1, 2))
        ).tolist()
        if visible_frames:
            start, end = visible_frames[0] / FRAME_RATE, (visible_frames[-1] + 1) / FRAME_RATE
            lines.append(create_record(text, start, end, corners[visible_frames[0]].ravel(), False))
    for cue in clip.captions:
        canvas = Canvas(np.zeros((*clip.size[::-1], 3), np.float32))
        _draw_caption(canvas, cue)
        lines += [create_record(text, cue.start, cue.end, box, True) for text, box in canvas.lines]
    return lines


def _render_fax(seed: int) -> Array:
    """Render blurred, slightly skewed print for the decoder bank."""
    typeface, rng = Typeface(_FAX_FONT), np.random.default_rng(seed)
    ideal = compose_page([typeface.render_line(text, rng) for text in _FAX_LINES])
    return scan_to_gray(ideal, create_defects(blur=2.1, threshold=0.16, skew=1), rng)


def create_samples(output_directory: Path, seed: int = 0) -> None:
    """Write each clip with its lines (.json) and captions (.srt), a photo and a fax."""
    output_directory.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(output_directory / "fax.png", _render_fax(seed))
    for clip in CLIPS:
        station, stem = (
            draw_station(random.Random(seed), clip.has_signs),
            output_directory / clip.name,
        )
        scene = cv2.convertScaleAbs(station.image)
        _encode_clip(clip, scene, stem.with_suffix(".mp4"))
        rows = ",\n".join(
            json.dumps(line, ensure_ascii=False) for line in _create_ground_truth(clip, station)
        )
        document = f'{{"format": {FORMAT}, "lines": [\n{rows}\n]}}\n'
        stem.with_suffix(".json").write_text(document, "utf-8")
        if clip.captions:
            entries = (
                format_subrip_entry(number, cue) for number, cue in enumerate(clip.captions, 1)
            )
            stem.with_suffix(".srt").write_text("".join(entries), "utf-8")
        else:
            cv2.imwrite(stem.with_suffix(".jpg"), _render_frame(clip, scene, 0))


if __name__ == "__main__":
    cyclopts.run(create_samples)
