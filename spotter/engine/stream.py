"""The frame loop: a source that feeds an engine."""

import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from spotter.config import EngineConfig
from spotter.engine.pipeline import Spotter
from spotter.engine.warm_up import warm_up_stages
from spotter.errors import UsageError
from spotter.results import FrameResult
from spotter.video import Frame, Source, SourceInfo, open_source
from spotter.video.address import SourceLike, may_be_live
from spotter.video.info import StatusCallback
from spotter.video.source import RECONNECT, TIMEOUT


class Run:
    """Yields a result for each frame of a source. The last one holds the remaining timed lines.

    Its threads and camera are freed at the end, on an error, on `close`, or when it is collected.
    """

    def __init__(self, source: Source, engine: Spotter, *, owns_engine: bool) -> None:
        self.info: SourceInfo = source.info
        self.regional = bool(engine.regions)  # If so, all of its text counts as captions.
        self._source, self._engine = source, engine
        self._finalizer = weakref.finalize(self, _release_run, source, engine, owns_engine)

    @property
    def ended_early(self) -> str | None:
        """After the last frame: a message if the source was truncated."""
        return self._source.ended_early

    def stop(self) -> None:
        """End promptly, after one more result. Safe from a signal handler or another thread."""
        self._source.stop()

    def close(self) -> None:
        """End now, and discard the lines that have not finished."""
        self._finalizer()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> FrameResult:
        try:
            return self._process_frame(next(self._source))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _process_frame(self, frame: Frame) -> FrameResult:
        result = self._engine.process(frame)
        notices = [*result.notices, *self._source.take_notices()]
        if frame.last:
            result = replace(result, finished=(*result.finished, *self._engine.finish()), active=())
            notices += [self.ended_early] if self.ended_early else []
        return replace(
            result,
            index=frame.index,
            notices=tuple(notices),
            source=self.info,
            regional=self.regional,
        )


def _release_run(source: Source, engine: Spotter, owns_engine: bool) -> None:
    source.close()
    if owns_engine:
        engine.close()
    else:
        engine.finish()  # Otherwise this run's tracks would carry over into the engine's next.


def spot(
    source: SourceLike,
    *,
    start: float | str | None = None,
    end: float | str | None = None,
    camera_size: str | Sequence[int] | None = None,
    camera_rate: float | None = None,
    timeout: float = TIMEOUT,
    reconnect: float = RECONNECT,
    on_status: StatusCallback | None = None,
    engine: Spotter | None = None,
    **options: Any,
) -> Run:
    """Find, track and read the text in a file, a camera number, a stream's URL or "-".

    `start` and `end` are seconds or "H:MM:SS.mmm"; times stay those of the whole source. A camera
    or stream that is silent for `timeout` seconds is lost, and is retried for `reconnect` seconds;
    `on_status` is called from another thread when it is lost or restored. `options` are the
    keywords of `Spotter`. Pass an `engine` instead to load the models once for many sources; it is
    left open.

    An invalid source or option raises here. If the source fails later, the lines found so far are
    delivered first.
    """
    config = EngineConfig(**options)
    if engine is not None and config != EngineConfig():
        raise UsageError(
            f"engine cannot be combined with {', '.join(options)}: pass those to Spotter()"
        )
    if may_be_live(source):  # A live source would drop frames while the kernels load.
        models = engine.config if engine else config
        warm_up_stages(models.localizer, models.reader)
    opened = open_source(
        source,
        start=start,
        end=end,
        camera_size=camera_size,
        camera_rate=camera_rate,
        timeout=timeout,
        reconnect=reconnect,
        on_status=on_status,
        threads=config.threads,
    )
    try:
        for region in (*config.regions, *config.exclusions):
            region.to_rectangle(opened.info.width, opened.info.height)
        return Run(opened, engine or Spotter(**options), owns_engine=engine is None)
    except BaseException:
        opened.close()
        raise
