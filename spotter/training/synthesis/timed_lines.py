"""Simulated tracker output: captions and other text as labeled timed lines, without pixels."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import batched, pairwise

import wordfreq

from spotter.captions.features import VideoExtent
from spotter.results import Keyframe, Polygon, TextStyle, TimedLine

FRAME_SECONDS = 0.04
_LANDSCAPE_SIZES = (1280, 720), (1920, 1080), (640, 360), (854, 480), (640, 480), (320, 180)
_LANGUAGES = "en en en en en es de fr ru vi zh zh ja ko ar he hi".split()
_UNSPACED_LANGUAGES = "zh", "ja"

type Displacement = Callable[[float], tuple[float, float]]


@dataclass(frozen=True)
class Placement:
    """The position and style of a row. `alignment` is the fraction of its width left of `x`."""

    x: float
    y: float  # The center of the row.
    height: float
    alignment: float = 0.5
    luma: float = 240.0
    contrast: float = 170.0
    angle: float = 0.0  # Radians.
    score: float = 0.96


@cache
def _load_vocabulary(language: str) -> list[str]:
    return [word for word in wordfreq.top_n_list(language, 4000) if word[0].isalpha()]


def _measure_width(text: str, height: float) -> float:
    return height * sum(1.0 if character >= "\u2e80" else 0.55 for character in text)


class VideoSimulator:
    """Generates the lines of one video: at most one kind of captions, and several distractors."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        self.is_short_video = rng.random() < 0.22
        self.width, self.height = (
            (720, 1280) if self.is_short_video else rng.choice(_LANDSCAPE_SIZES)
        )
        self.unit = min(self.width, self.height)
        self.duration = self._round_time(self._sample_log_uniform(1.0, 90))
        self.language = rng.choice(_LANGUAGES)
        self.has_keyframes = rng.random() < 0.85
        self.luma_gain = rng.uniform(0.75, 1)  # Thin strokes do not reach their nominal level.
        # Text heights; the baseline of a cursive script is estimated less precisely.
        self.rise_noise = 0.22 if self.language == "ar" else rng.uniform(0.04, 0.11)
        self.contrast_noise = rng.choice([0.04, 0.04, 0.1, 0.22])
        self.low_score_rate = rng.choice([0.03, 0.03, 0.1, 0.6])
        self.fragmentation_rate = rng.choice([0, 0, 0.03, 0.3])
        self.labeled_lines: list[tuple[TimedLine, bool]] = []
        self.cut_times = [0.0]
        self.cue_times: list[float] = []
        self.shake: Displacement | None = None
        self.caption_placement: Placement | None = None

    def simulate(self) -> tuple[VideoExtent, list[tuple[TimedLine, bool]]]:
        """Return the video, and its lines sorted by start with a flag that is true for captions."""
        rng = self.rng
        if rng.random() < 0.68:
            self._add_roll_up() if rng.random() < 0.07 else self._add_captions()
        self._add_cuts()
        short = self.is_short_video
        for probability, add_distractor in (
            (0.35, self._add_logo),
            (0.6 if short else 0.1, self._add_title),
            (0.25, self._add_lower_thirds),
            (0.06, self._add_covered_overlay),
            (0.15, self._add_counter),
            (0.07, self._add_ticker),
            (0.12, self._add_watermark),
            (0.45, self._add_scene_text),
            (0.6 if short else 0.03, self._add_stickers),
            (0.3, self._add_false_detections),
            (0.05, self._add_score_bar),
            (0.03 if self.cue_times else 0.2, self._add_document),
        ):
            if rng.random() < probability:
                add_distractor()
        video = VideoExtent(self.width, self.height, 0.0, self.duration)
        return video, sorted(self.labeled_lines, key=lambda entry: entry[0].start)

    # Sampling

    def _sample_log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def _round_time(self, time: float) -> float:
        return round(time / FRAME_SECONDS) * FRAME_SECONDS

    def _sample_words(self, count: int, language: str = "") -> str:
        language = language or self.language
        vocabulary = _load_vocabulary(language)
        words = (vocabulary[int(len(vocabulary) * self.rng.random() ** 3)] for _ in range(count))
        return ("" if language in _UNSPACED_LANGUAGES else " ").join(words)

    def _sample_label(self, max_word_count: int = 3) -> str:
        """Return the text of a sign, logo or name."""
        rng = self.rng
        text = self._sample_words(rng.randint(1, max_word_count), rng.choice(["", "en"]))
        text = rng.choices([text.upper(), text.title(), text.capitalize(), text], [2, 2, 1, 1])[0]
        number = str(rng.randrange(10 ** rng.randint(1, 4)))
        return rng.choices(
            [text, f"{text} {number}", number, text + rng.choice(".!")], [14, 3, 2, 1]
        )[0]

    def _sample_placement(self, min_height: float, max_height: float) -> Placement:
        rng = self.rng
        x, y = rng.uniform(0.08, 0.92) * self.width, rng.uniform(0.04, 0.96) * self.height
        height = self.unit * self._sample_log_uniform(min_height, max_height)
        luma = rng.choice([rng.uniform(220, 255), rng.uniform(100, 255)])
        if (captions := self.caption_placement) and rng.random() < 0.35:
            # An editor often gives all the text of a video a similar style.
            height = min(
                captions.height * self._sample_log_uniform(0.7, 1.4), max_height * self.unit
            )
            return Placement(
                x, y, height, 0.5, captions.luma, captions.contrast * rng.uniform(0.7, 1.1)
            )
        return Placement(x, y, height, 0.5, luma, rng.uniform(40, 220))

    def _iter_intervals(
        self, mean_duration: float, mean_gap: float
    ) -> Iterator[tuple[float, float]]:
        start = self.rng.uniform(0, mean_gap)
        while start < self.duration:
            end = start + mean_duration * self._sample_log_uniform(0.5, 2)
            yield start, end
            start = end + self.rng.uniform(0, 2 * mean_gap)

    def _corrupt_text(self, text: str) -> str:
        index = self.rng.randrange(len(text))
        return text[:index] + self.rng.choice(["", *"il1oe.'"]) + text[index + 1 :] or text

    # Tracker output

    def _add_line(
        self,
        text: str,
        interval: tuple[float, float],
        placement: Placement,
        is_caption: bool = False,
        displacement: Displacement | None = None,
    ) -> None:
        """Add one line, with the errors of a tracker in its box, score and style."""
        rng = self.rng
        start, end = (self._round_time(min(max(time, 0), self.duration)) for time in interval)
        if end <= start:
            return
        height = placement.height * rng.choice([1, 1, 0.8, 1.15]) * rng.gauss(1, 0.08)
        width = min(_measure_width(text, placement.height) * rng.gauss(1, 0.05), 0.94 * self.width)
        x = (
            placement.x
            + (0.5 - placement.alignment) * width
            + rng.gauss(0, rng.choice([0.08, 0.08, 0.25])) * height
        )
        center = complex(x, placement.y + rng.gauss(0, 0.06) * height)
        rise_noise = self.rise_noise * rng.choices([1, 3], [12, 1])[0]
        angle = placement.angle + rng.gauss(0, rise_noise) * height / (width + height / 2)
        rotation = complex(math.cos(angle), math.sin(angle))

        def create_polygon(time: float) -> Polygon:
            offset = complex(*displacement(time - start)) if displacement else 0
            corners = ((-1, -1), (1, -1), (1, 1), (-1, 1))
            points = (complex(dx * width, dy * height) / 2 * rotation for dx, dy in corners)
            return tuple(((p := center + offset + point).real, p.imag) for point in points)

        step_count = min(round((end - start) / 0.08) + 1, 40) if displacement else 0
        times = [
            start + (end - start) * step / max(step_count, 1) for step in range(step_count + 1)
        ]
        keyframes = tuple(Keyframe(time, create_polygon(time)) for time in times)
        sharpest = rng.choice(keyframes)

        is_fixed = (
            math.dist(keyframes[0].polygon[0], keyframes[-1].polygon[0]) < 0.1 * height
            or displacement is self.shake
        )
        score = (
            placement.score
            - rng.expovariate(25)
            - (rng.random() < self.low_score_rate) * rng.uniform(0, 0.5)
        )
        line = TimedLine(text, start, end, score, (), sharpest.polygon, sharpest.time, is_fixed)
        if self.has_keyframes:
            luma = placement.luma * self.luma_gain + rng.gauss(0, rng.choice([6, 6, 20]))
            style = TextStyle(
                luma,
                placement.contrast * rng.lognormvariate(-0.15, self.contrast_noise),
                height / 8,
            )
            line = replace(line, keyframes=keyframes, style=style)
        self.labeled_lines.append((line, is_caption))

    def _split_line(
        self, text: str, start: float, end: float
    ) -> list[tuple[str, tuple[float, float]]]:
        """Return the readings of one text, which the tracker sometimes splits in time."""
        if self.rng.random() >= self.fragmentation_rate:
            return [(text, (start, end))]
        count = max(min(self.rng.randint(2, 4), int((end - start) / 0.25)), 1)
        intervals = pairwise(start + (end - start) * index / count for index in range(count + 1))
        return [(self.rng.choice([text, self._corrupt_text(text)]), i) for i in intervals]

    def _add_overlay(self, text: str, placement: Placement) -> None:
        """Add permanent text, which the tracker may lose and misread."""
        if self.rng.random() < 0.7:
            self._add_line(text, (0, self.duration), placement)
            return
        for interval in self._iter_intervals(self.rng.uniform(1, 8), self.rng.uniform(0, 1.5)):
            reading = self._corrupt_text(text) if self.rng.random() < 0.4 else text
            self._add_line(reading, interval, placement)

    def _create_linear_motion(self, speed: float, direction: float) -> Displacement:
        return lambda time: (speed * time * math.cos(direction), speed * time * math.sin(direction))

    def _create_shake(self, amplitude: float) -> Displacement:
        return lambda _: (amplitude * self.rng.uniform(-1, 1), amplitude * self.rng.uniform(-1, 1))

    # Captions

    def _sample_caption_placement(self) -> Placement:
        rng = self.rng
        height = self.unit * self._sample_log_uniform(0.028, 0.13 if rng.random() < 0.3 else 0.065)
        margin = rng.uniform(0.02, 0.12)
        x, alignment = rng.choices(
            [(0.5, 0.5), (margin, 0), (1 - margin, 1), (rng.uniform(0.25, 0.75), 0.5), (0.25, 0)],
            [78, 9, 6, 5, 2],
        )[0]
        bands = rng.uniform(0.8, 0.95), rng.uniform(0.3, 0.8), rng.uniform(0.08, 0.2)
        weights = (25, 70, 5) if self.is_short_video else (80, 12, 8) if x == 0.5 else (92, 5, 3)
        y = rng.choices(bands, weights)[0]
        luma = rng.choice([245, 245, 245, rng.uniform(140, 240)])
        contrast = rng.uniform(70, 240)
        return Placement(x * self.width, y * self.height, height, alignment, luma, contrast)

    def _create_sentence_sampler(self, height: float, language: str = "") -> Callable[[], str]:
        rng = self.rng
        max_word_count = max(min(int(self.width / height / 3.6), rng.choice([3, 7, 9, 12])), 1)
        punctuation_rate = rng.choice([0, 0, 0.8] if self.is_short_video else [0, 0.4, 0.9, 0.9])
        change_case = rng.choices([str.capitalize, str.lower, str.upper], [7, 2, 1.5])[0]

        def sample_sentence() -> str:
            text = change_case(self._sample_words(rng.randint(1, max_word_count), language))
            if rng.random() < 0.03:
                return rng.choice([text[0].upper(), str(rng.randrange(100))])
            if rng.random() < 0.06:
                text = f"{text} {rng.randrange(2000)}"
            return text + rng.choice("....,?!") * (rng.random() < punctuation_rate)

        return sample_sentence

    def _iter_cue_intervals(self) -> Iterator[tuple[float, float]]:
        rng = self.rng
        mean_duration = self._sample_log_uniform(0.5, 1.6 if self.is_short_video else 5)
        gaps: tuple[float, ...] = rng.choice(
            [(0,), (0, 0, 0.08, 0.2, 0.5, 1), (0.2,), (0, 0.2, 1, 2, 4, 12)]
        )
        start = rng.choice([0, 0.4, rng.uniform(0, min(self.duration / 2, 3))])
        while start < self.duration - 0.2:
            end = start + max(mean_duration * self._sample_log_uniform(0.5, 2), 0.24)
            end = start + rng.uniform(8, 20) if rng.random() < 0.012 else end
            self.cue_times += start, end
            yield start, end
            start = end + rng.choice(gaps)

    def _add_captions(self) -> None:
        rng, base = self.rng, self._sample_caption_placement()
        self.caption_placement = base
        sample_sentence = self._create_sentence_sampler(base.height)
        sample_translation = self._create_sentence_sampler(base.height, "en")
        layout = rng.choices(
            ["plain", "bilingual", "two_speakers", "top_and_bottom"], [76, 12, 6, 6]
        )[0]
        pitch, vertical_anchor = rng.uniform(1.15, 1.9), rng.choice([1, 1, 1, 0.5, 0])
        vertical_anchor = 1 if base.y > 0.8 * self.height else vertical_anchor
        two_row_rate, relocation_rate = rng.choice([0, 0.35, 0.7]), rng.choice([0, 0, 0, 0.15])
        is_varied = rng.random() < (0.5 if self.is_short_video else 0.08)
        amplitude = base.height * rng.uniform(0.05, 0.35) * (rng.random() < 0.06)
        self.shake = self._create_shake(amplitude) if amplitude else None
        # The caption slides, or its track follows the background by mistake.
        drift_rate = rng.choices([0, 0.03, 0.8], [70, 27, 3])[0]
        second_scale, second_luma = rng.uniform(0.55, 1), rng.choice([base.luma, 200])
        second_y = self.height * (rng.uniform(0.06, 0.2) if base.y > self.height / 2 else 0.9)
        offset = rng.choice([-1, 1]) * rng.uniform(0.12, 0.25) * self.width
        speaker_gap, second_rate = rng.uniform(1.3, 4) * base.height, rng.choice([0.3, 1])
        has_covered_text = self.has_keyframes and rng.random() < 0.03
        text = sample_sentence()
        for start, end in self._iter_cue_intervals():
            placement = base
            if is_varied:
                scale, luma = self._sample_log_uniform(0.75, 1.4), rng.uniform(150, 255)
                y = base.y + rng.choice([0, 0, rng.gauss(0, base.height)])
                contrast = base.contrast * luma / 245
                placement = replace(
                    base, y=y, height=base.height * scale, luma=luma, contrast=contrast
                )
            if rng.random() < relocation_rate:
                x = rng.choice([placement.x, placement.x, rng.uniform(0.25, 0.75) * self.width])
                placement = replace(placement, x=x, y=rng.uniform(0.08, 0.75) * self.height)
            is_similar = rng.random() < 0.12
            text = rng.choice([text, self._corrupt_text(text)]) if is_similar else sample_sentence()
            rows = [(text, placement)]
            if layout == "two_speakers":
                x, y = self.width / 2 + offset, placement.y - speaker_gap
                rows = [(text, replace(placement, x=self.width / 2 - offset, alignment=0.5))]
                rows.append((sample_sentence(), replace(placement, x=x, y=y, alignment=0.5)))
            elif layout == "top_and_bottom" and rng.random() < second_rate:
                rows.append((sample_sentence(), replace(placement, y=second_y)))
            elif layout == "bilingual" or rng.random() < two_row_rate:
                step = pitch * placement.height
                y = placement.y - vertical_anchor * step
                second = sample_sentence(), replace(placement, y=y + step)
                if layout == "bilingual":
                    height = placement.height * second_scale
                    second = (
                        sample_translation(),
                        replace(
                            second[1],
                            height=height,
                            luma=second_luma,
                            contrast=placement.contrast * second_luma / base.luma,
                        ),
                    )
                rows = [(text, replace(placement, y=y)), second]
            motion = self.shake
            if rng.random() < drift_rate:
                speed = self._sample_log_uniform(0.02, 0.4) * base.height
                motion = self._create_linear_motion(speed, rng.uniform(0, math.tau))
            for index, (row_text, row_placement) in enumerate(rows):
                delay = rng.choices(
                    [0, 0.04, 0.08, rng.uniform(0.2, 0.8) * (end - start)], [85, 6, 3, 6 * index]
                )[0]
                for reading, interval in self._split_line(row_text, start + delay, end):
                    self._add_line(reading, interval, row_placement, True, motion)
            if has_covered_text:
                self._add_covered_ends(*rows[0], (start, end))
            if rng.random() < 0.04:  # A partial reading during a transition.
                fragment = self._corrupt_text(text)[: rng.randint(1, len(text))]
                interval = end, end + rng.choice([0.04, 0.08, 0.12])
                self._add_line(fragment, interval, replace(placement, score=rng.uniform(0.5, 0.9)))

    def _add_covered_ends(
        self, text: str, caption: Placement, interval: tuple[float, float]
    ) -> None:
        """Add the ends of other text, which extend beyond the opaque box of a caption."""
        width = _measure_width(text, caption.height)
        for side in (0, 1):
            x = caption.x + (side - caption.alignment) * width + (side - 0.5) * caption.height
            contrast = caption.contrast * self.rng.uniform(0.4, 0.7)
            placement = replace(
                caption, x=x, alignment=1 - side, height=0.8 * caption.height, contrast=contrast
            )
            self._add_line(self._sample_words(2), interval, placement)

    def _add_roll_up(self) -> None:
        rng, base = self.rng, self._sample_caption_placement()
        sample_sentence = self._create_sentence_sampler(base.height)
        period, visible_count = rng.uniform(0.7, 2.5), rng.randint(2, 4)
        pitch, scroll_duration = base.height * rng.uniform(1.2, 1.7), rng.uniform(0.01, 0.25)
        base = replace(base, y=max(base.y, (visible_count + 1) * pitch))
        self.has_keyframes = True

        def scroll(time: float) -> tuple[float, float]:
            step_count, phase = divmod(time + scroll_duration, period)
            steps = step_count - 1 + min(phase / scroll_duration, 1)
            return 0, -pitch * min(steps, visible_count - 1)

        for index in range(int(self.duration / period)):
            start = index * period + scroll_duration
            self.cue_times.append(start)
            interval = start, (index + visible_count) * period
            self._add_line(sample_sentence(), interval, base, True, scroll)

    # Distractors

    def _add_cuts(self) -> None:
        """Choose the shot boundaries, some of which coincide with cue boundaries."""
        mean_duration = self._sample_log_uniform(0.8, 2 if self.is_short_video else 20)
        while self.cut_times[-1] < self.duration:
            time = self.cut_times[-1] + mean_duration * self._sample_log_uniform(0.5, 2)
            nearest = min(self.cue_times, key=lambda other: abs(other - time), default=math.inf)
            is_aligned = abs(nearest - time) < 0.4 * mean_duration and self.rng.random() < 0.3
            self.cut_times.append(nearest if is_aligned else time)

    def _add_logo(self) -> None:
        rng, is_right = self.rng, self.rng.random() < 0.5
        x = self.width * abs(is_right - rng.uniform(0.01, 0.08))
        y = self.height * abs((rng.random() < 0.35) - rng.uniform(0.03, 0.15))
        placement = replace(self._sample_placement(0.018, 0.07), x=x, y=y, alignment=is_right)
        text = rng.choice([self._sample_label(2), "@" + self._sample_words(1, "en")])
        self._add_overlay(text, placement)

    def _add_title(self) -> None:
        rng = self.rng
        y = rng.uniform(0.05, 0.3) if self.duration < 10 or rng.random() < 0.85 else 0.96
        placement = replace(
            self._sample_placement(0.035, 0.09), x=self.width / 2, y=y * self.height
        )
        for index in range(rng.randint(1, 2)):
            text = rng.choice([self._sample_label(5), self._sample_words(5).capitalize()])
            self._add_overlay(
                text, replace(placement, y=placement.y - 1.4 * index * placement.height)
            )

    def _add_covered_overlay(self) -> None:
        """Add text at the position of the captions, which is read only between them."""
        if self.caption_placement:
            text, times = self._sample_label(4), [0, *self.cue_times, self.duration]
            x, y = (
                self.caption_placement.x * self.rng.choice([1, 0.4, 1.6]),
                self.caption_placement.y,
            )
            placement = replace(self._sample_placement(0.025, 0.06), x=x, y=y)
            speed = self.rng.choice([0, self.rng.uniform(0.3, 2)]) * placement.height
            motion = self._create_linear_motion(speed, math.pi) if speed else None
            for interval in batched(times, 2, strict=True):
                reading = text[self.rng.randrange(len(text)) :] if motion else text
                self._add_line(reading, interval, placement, False, motion)

    def _add_lower_thirds(self) -> None:
        rng, is_right = self.rng, self.rng.random() < 0.2
        x, y = (
            self.width * abs(is_right - rng.uniform(0.03, 0.12)),
            self.height * rng.uniform(0.6, 0.8),
        )
        placement = replace(self._sample_placement(0.028, 0.06), x=x, y=y, alignment=is_right)
        for interval in self._iter_intervals(4, rng.uniform(12, 40)):
            self._add_line(self._sample_words(2).title(), interval, placement)
            if rng.random() < 0.8:
                height = placement.height * rng.uniform(0.6, 1)
                second = replace(placement, y=y + 1.4 * placement.height, height=height)
                self._add_line(self._sample_words(rng.randint(1, 3)).capitalize(), interval, second)

    def _add_counter(self) -> None:
        """Add a clock, a score or an instrument reading."""
        rng, placement = self.rng, self._sample_placement(0.02, 0.08)
        if rng.random() < 0.75:
            y = self.height * rng.choice([0.05, 0.95])
            placement = replace(placement, x=self.width * rng.choice([0.03, 0.7]), y=y, alignment=0)
        label = self._sample_words(1, "en").upper()
        pattern = rng.choice(
            ["2024-03-18 14:{}:{}", "{}:{}", label + " {}{}", "{}.{} km/h", label + " 10:{}:{} PM"]
        )
        period, value = rng.choice([0.4, 1, 1, 1, 3]), rng.randrange(3000)
        for index in range(math.ceil(self.duration / period)):
            text = pattern.format(*(f"{part:02}" for part in divmod(value + index, 60)))
            self._add_line(text, (index * period, (index + 1) * period), placement)

    def _add_ticker(self) -> None:
        rng = self.rng
        placement = replace(
            self._sample_placement(0.025, 0.06), y=self.height * rng.uniform(0.88, 0.97)
        )
        speed = self.width * rng.uniform(0.05, 0.2)
        motion = self._create_linear_motion(speed, math.pi)
        for start, end in self._iter_intervals(rng.uniform(1, 6), 0.05):
            text = self._sample_words(rng.randint(2, 9)).capitalize() + rng.choice(["", "."])
            x = self.width * rng.uniform(0.45, 0.55) + speed * (end - start) / 2
            self._add_line(text, (start, end), replace(placement, x=x), False, motion)

    def _add_watermark(self) -> None:
        text = self.rng.choice(["@", "www.", ""]) + self._sample_words(2, "en").replace(" ", "")
        for interval in self._iter_intervals(4, 0.2):
            speed = self.width * self.rng.choice([0, 0.03, 0.1, 0.2])
            motion = self._create_linear_motion(speed, self.rng.uniform(0, math.tau))
            self._add_line(text, interval, self._sample_placement(0.025, 0.05), False, motion)

    def _add_scene_text(self) -> None:
        """Add signs and packaging, which last for part of a shot and move with the camera."""
        rng, density = self.rng, self._sample_log_uniform(0.3, 5)
        static_rate = rng.choice([0, 0.3, 0.8])
        for start, end in pairwise(self.cut_times):
            speed = self.width * self._sample_log_uniform(0.005, 0.2) * (rng.random() > static_rate)
            motion = self._create_linear_motion(speed, rng.uniform(0, math.tau)) if speed else None
            for _ in range(round(rng.expovariate(1 / density))):
                placement = self._sample_placement(0.012, 0.14)
                if speed and self.caption_placement and rng.random() < 0.15:
                    # The sign passes behind the captions.
                    placement = replace(
                        placement, x=self.caption_placement.x, y=self.caption_placement.y
                    )
                angle, score = rng.gauss(0, rng.choice([0.005, 0.04, 0.15])), rng.uniform(0.7, 1.02)
                placement = replace(
                    placement, angle=angle, score=score, contrast=rng.uniform(25, 190)
                )
                interval = start, end
                if speed and rng.random() < 0.6:
                    first = rng.uniform(start, end)
                    interval = first, min(first + self._sample_log_uniform(0.08, 4), end)
                for index in range(rng.choice([1, 1, 1, 2, 3])):
                    row = replace(placement, y=placement.y + 1.5 * index * placement.height)
                    self._add_line(self._sample_label(), interval, row, False, motion)

    def _add_stickers(self) -> None:
        rng = self.rng
        for interval in self._iter_intervals(1.3, rng.uniform(1, 5)):
            angle = rng.choice([0, rng.uniform(-0.3, 0.3), rng.uniform(-0.3, 0.3)])
            placement = replace(self._sample_placement(0.04, 0.13), angle=angle)
            self._add_line(self._sample_label(2) + rng.choice(["", "", "!"]), interval, placement)

    def _add_false_detections(self) -> None:
        rng = self.rng
        for interval in self._iter_intervals(rng.uniform(0.1, 1), rng.uniform(1, 10)):
            text = "".join(rng.choices("Iil1oO0HEmae-.一口", k=rng.randint(1, 4)))
            placement = replace(self._sample_placement(0.012, 0.15), score=rng.uniform(0.45, 0.9))
            self._add_line(text, interval, replace(placement, angle=rng.gauss(0, 0.08)))

    def _add_score_bar(self) -> None:
        rng, cell_count = self.rng, self.rng.randint(3, 7)
        y = self.height * (0.04 if self.cue_times else rng.uniform(0.85, 0.96))
        placement = replace(self._sample_placement(0.02, 0.045), y=y)
        for index in range(cell_count):
            cell = replace(placement, x=self.width * (index + 0.5) / cell_count)
            self._add_overlay(self._sample_label(2), cell)

    def _add_document(self) -> None:
        """Add slides or a screen recording: pages of rows under a heading."""
        rng = self.rng
        body = replace(
            self._sample_placement(0.015, 0.045), x=rng.uniform(0.03, 0.3) * self.width, alignment=0
        )
        heading = replace(
            body, x=self.width / 2, y=0.1 * self.height, height=1.6 * body.height, alignment=0.5
        )
        pitch, is_edited = body.height * rng.uniform(1.3, 3), rng.random() < 0.4
        for start, end in self._iter_intervals(self._sample_log_uniform(1, 15), 0.01):
            self._add_line(self._sample_label(4), (start, end), heading)
            for index in range(
                min(
                    rng.randint(4, 16), int((0.5 if self.cue_times else 0.75) * self.height / pitch)
                )
            ):
                text = self._sample_words(rng.randint(1, 8)).capitalize() + rng.choice(
                    ["", "", "."]
                )
                first = rng.uniform(start, end) if is_edited and rng.random() < 0.3 else start
                self._add_line(
                    text, (first, end), replace(body, y=0.22 * self.height + index * pitch)
                )
