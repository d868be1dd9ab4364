"""The engine: it connects the stages, and counts what each lets through."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from spotter.cascade.pyramid import Pyramid, downsample_image, select_finest_scale
from spotter.cascade.scan import scan_pyramid
from spotter.config import EngineConfig
from spotter.core.boxes import NO_BOXES, SCORE
from spotter.core.geometry import Array, Rectangle
from spotter.core.layout import group_lines
from spotter.core.recognition import MIN_WORD_SCORE, LineRecognition, RecognitionRequest
from spotter.core.thread_pool import ThreadPool, count_available_cores
from spotter.core.types import TILE_HEIGHT, TILE_WIDTH, FramePlanes
from spotter.engine.frame_text import collect_image_text
from spotter.engine.loading import load_models
from spotter.engine.precompile import start_precompilation
from spotter.engine.profiler import CHANGES, LOCALIZER, READER, TRACKER, StageProfiler
from spotter.engine.state import UNREADABLE_NOTICE, StreamState
from spotter.engine.viewport import Viewport
from spotter.errors import UsageError
from spotter.read.words import recognize_lines
from spotter.results import FrameResult, FrameStats, TimedLine, Word
from spotter.video.frame import Frame, ImageLike, create_frame

# A scan runs this many stages more than the cascade's gate. Where there is little clutter, a scan
# that is not periodic accepts windows from up to this many stages before the gate.
_GATE_TOLERANCE = 3


class Spotter:
    """Finds and reads text in single images, or in the frames of one stream at a time.

    The keywords are the fields of `EngineConfig`. One engine serves one thread at a time.
    """

    def __init__(
        self,
        localizer: str | Path = "network",
        reader: str | Path | None = "network",
        **options: Any,
    ) -> None:
        self.config = config = EngineConfig(localizer, reader, **options)
        thread_count = config.threads or count_available_cores()
        if thread_count > 1:
            start_precompilation()
        self._models = models = load_models(config)
        self.regions, self.model_files = config.regions, models.files
        self.reads, stage_count = models.reader is not None, models.cascade.stage_count
        gate = int(models.cascade.gate)
        self._min_depth = max(gate - _GATE_TOLERANCE, 1)
        self._depth = min(gate + _GATE_TOLERANCE, stage_count)
        if models.localizer.needs_every_stage:
            self._min_depth = self._depth = stage_count
        if config.gate is not None:
            if not 0 <= config.gate <= stage_count:
                raise UsageError(f"gate={config.gate}: expected 0 to {stage_count} stages")
            self._min_depth = self._depth = config.gate
        self._pool = ThreadPool(thread_count)
        self._profiler = StageProfiler(models.cascade.ends[: self._depth])
        self._stream = StreamState(config)

    def read(self, image: ImageLike) -> list[Word]:
        """Return the words of a gray or BGR array, a PIL image or a file, in reading order."""
        words, _ = collect_image_text(self._recognize_image(create_frame(image).luma), 0, 0)
        return [Word(word.polygon, word.score, word.text, None, word.line) for word in words]

    def read_crop(self, image: ImageLike) -> Word:
        """Return the best reading of a cropped word or line, however low its score."""
        if self._models.reader is None:
            raise UsageError("reader=None: read_crop requires a reader")
        luma = create_frame(image).luma
        reading, (height, width) = self._models.reader.read_crop(luma), map(float, luma.shape)
        return Word(((0, 0), (width, 0), (width, height), (0, height)), reading.score, reading.text)

    def update(self, image: ImageLike, time: float) -> FrameResult:
        """Return the result for a stream's next frame, which is shown at `time` seconds."""
        return self.process(create_frame(image, time))

    def process(self, frame: Frame) -> FrameResult:
        """As `update`, for a frame of one of Spotter's own sources."""
        profiler, stream, luma = self._profiler, self._stream, frame.luma
        profiler.start_frame()
        finished = stream.advance(frame)
        notices: tuple[str, ...]
        is_still_image = frame.is_page or (frame.last and stream.frame_count == 1)
        if is_still_image:  # It needs no tracker.
            recognitions = self._recognize_image(luma)
            words, finished = collect_image_text(recognitions, frame.time, stream.end)
            stream.text.words = tuple(words)
            notices = (UNREADABLE_NOTICE,) if any(r.unreadable for r in recognitions) else ()
            profiler.record_stage(TRACKER, len(finished), len(finished))
        else:
            recognitions, lines = self._track_frame(frame)
            finished, notices = finished + lines, stream.collect_notices(recognitions)
        for recognition in recognitions:
            stream.decoder = (recognition.reading and recognition.reading.decoder) or stream.decoder
        stages, frame_ms = profiler.get_stages(), profiler.get_frame_ms()
        return FrameResult(
            index=stream.frame_count - 1,
            time=frame.time,
            duration=stream.end - frame.time,
            width=luma.shape[1],
            height=luma.shape[0],
            words=stream.text.words,
            finished=tuple(finished),
            stats=FrameStats(stages, frame_ms, frame.dropped, frame.damaged, stream.decoder),
            notices=notices,
            make_image=frame.colour,
            make_heat=lambda: self._compute_heat_map(luma),
            active=stream.text.active,
        )

    def finish(self) -> list[TimedLine]:
        """Return the remaining timed lines. The engine is then ready for a new stream."""
        stream, self._stream = self._stream, StreamState(self.config)
        return stream.tracker.end_tracks(stream.tracker.tracks, stream.end)

    def close(self) -> None:
        """End the engine's threads."""
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _track_frame(self, frame: Frame) -> tuple[list[LineRecognition], list[TimedLine]]:
        """Run the stages on a stream's frame. Return its readings and the lines that are final."""
        profiler, stream, tracker = self._profiler, self._stream, self._stream.tracker
        planes = FramePlanes(frame.luma, downsample_image(frame.luma), frame.time)
        changes = stream.detector.process_frame(planes.half)
        profiler.record_stage(CHANGES)
        track_count = len(tracker.tracks)
        stream.scheduler.add_requests(tracker.predict(planes, changes))
        profiler.record_stage(TRACKER)
        plan = stream.scheduler.select_regions(changes, frame.time)
        stream.detector.mark_scanned([] if plan.is_coarse else plan.rectangles)
        area = sum((right - left) * (bottom - top) for left, top, right, bottom in plan.rectangles)
        tile_count = changes.dirty.size
        profiler.record_stage(
            CHANGES, tile_count, min(area // (TILE_WIDTH * TILE_HEIGHT), tile_count)
        )
        boxes = NO_BOXES
        if rectangles := stream.viewport.clip_rectangles(plan.rectangles):
            pyramid = Pyramid(frame.luma, stream.scale / (2 if plan.is_coarse else 1), planes.half)
            min_depth = self._min_depth if plan.expects_text else self._depth
            boxes = self._locate_words(
                pyramid,
                rectangles,
                min_depth,
                stream.viewport,
                tracker.get_settled_boxes(rectangles),
            )
        requests = tracker.associate(boxes, rectangles)
        profiler.record_stage(TRACKER)
        recognitions = self._recognize_lines(requests, stream.viewport) if requests else []
        finished = tracker.update(recognitions)
        if tracker.has_changed:
            stream.text.update_lines(tracker.tracks, stream.end)
        if (tracker.has_changed or tracker.has_moved) and (
            departed := stream.text.update_words(stream.viewport)
        ):
            finished += tracker.end_tracks(departed, frame.time)
            stream.text.update_lines(tracker.tracks, stream.end)
        profiler.record_stage(
            TRACKER, max(track_count, len(tracker.tracks)), len(stream.text.active)
        )
        return recognitions, finished

    def _recognize_image(self, luma: Array) -> list[LineRecognition]:
        viewport = Viewport(self.config, luma.shape)
        boxes = self._locate_words(
            self._create_pyramid(luma), viewport.rectangles, self._min_depth, viewport
        )
        requests = [RecognitionRequest(luma, line) for line in group_lines(boxes)]
        return self._recognize_lines(requests, viewport)

    def _create_pyramid(self, luma: Array) -> Pyramid:
        height, width = luma.shape
        return Pyramid(luma, select_finest_scale(height, width, self.config.min_height))

    def _compute_heat_map(self, luma: Array) -> Array:
        pyramid, rectangles = (
            self._create_pyramid(luma),
            Viewport(self.config, luma.shape).rectangles,
        )
        cascade, depth = self._models.cascade, self._depth
        return scan_pyramid(cascade, pyramid, rectangles, depth, ThreadPool()).render_heat_map()

    def _locate_words(
        self,
        pyramid: Pyramid,
        rectangles: Sequence[Rectangle],
        min_depth: int,
        viewport: Viewport,
        settled: Array = NO_BOXES,
    ) -> Array:
        """Return (n, 6) word boxes near `rectangles`, searching nothing under `settled` boxes."""
        models = self._models
        scan = scan_pyramid(models.cascade, pyramid, rectangles, self._depth, self._pool)
        window_counts = scan.count_windows()
        self._profiler.record_cascade(window_counts)
        scan = replace(scan, known=settled).relax_depth(min_depth)
        boxes = models.localizer.locate(scan, self._pool)
        if models.reader is None:
            boxes = boxes[boxes[:, SCORE] >= models.localizer.min_score]
        if viewport.is_restricted:
            boxes = boxes[viewport.contains(boxes)]
        self._profiler.record_stage(LOCALIZER, window_counts[scan.depth], len(boxes))
        return boxes

    def _recognize_lines(
        self, requests: Sequence[RecognitionRequest], viewport: Viewport
    ) -> list[LineRecognition]:
        recognitions = recognize_lines(self._models.reader, requests, self._pool)
        entered = passed = 0
        for request, recognition in zip(requests, recognitions, strict=True):
            entered += max(len(request.boxes), len(recognition.texts))
            passed += sum(score >= MIN_WORD_SCORE for score in recognition.boxes[:, SCORE].tolist())
        if viewport.is_restricted:  # The reader follows a line past its boxes.
            recognitions = [r.select_words(viewport.contains(r.boxes)) for r in recognitions]
        self._profiler.record_stage(READER, entered, passed)
        return recognitions
