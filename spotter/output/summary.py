"""The one-line summary of a run."""

from spotter.output.escaping import escape_controls
from spotter.output.statistics import RunStatistics


def format_summary(statistics: RunStatistics) -> str:
    frames = format_count(statistics.frame_count, "frame")
    speed = f"{frames} in {statistics.elapsed_seconds:.2f} s, {statistics.fps:,.0f} FPS"
    speed += f" (engine {statistics.engine_fps:,.0f} FPS)"
    lines = f"{format_count(statistics.line_count, 'line')} of text"
    return "; ".join([speed, lines, format_latency(statistics), *format_counters(statistics)])


def format_latency(statistics: RunStatistics) -> str:
    median, p95 = map(statistics.get_latency_ms, (0.5, 0.95))
    return f"latency {median:.1f} ms median, {p95:.1f} ms p95"


def format_counters(statistics: RunStatistics) -> list[str]:
    """Describe the dropped frames, the damaged packets and the bank's decoder, where they exist."""
    stats, counters = statistics.frame_stats, []
    if stats.dropped:
        counters.append(f"{format_count(stats.dropped, 'frame')} dropped")
    if stats.damaged:
        counters.append(f"{format_count(stats.damaged, 'damaged packet')} skipped")
    if stats.decoder:
        counters.append(f"decoder {escape_controls(stats.decoder)}")
    return counters


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
