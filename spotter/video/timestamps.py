"""Conversion of declared timestamps to strictly increasing times."""

import math
from collections.abc import Callable, Iterable, Iterator


def repair_timestamps[Item](
    items: Iterable[Item],
    get_timestamp: Callable[[Item], float | None],
    get_duration: Callable[[Item], float],
    *,
    tolerance: float = 0.0,
    max_gap: float = math.inf,
    on_reset: Callable[[float, float], object] = lambda time, jump: None,
) -> Iterator[tuple[Item, float]]:
    """Yield each item with its time in seconds, which is its timestamp if that is plausible.

    A missing timestamp or a single outlier is interpolated. A persistent jump backward, or forward
    by more than `max_gap`, is a clock reset: time continues, and `on_reset` receives that time and
    the jump. The distinction needs the next item, which is awaited only if a timestamp is more
    than `tolerance` later than the duration of the previous item explains.
    """
    iterator = iter(items)
    item = next(iterator, None)
    if item is None:
        return
    time, shift = get_timestamp(item) or 0.0, 0.0
    yield item, time
    lookahead: Item | None = None
    while True:
        previous_time, duration = time, get_duration(item)
        item, lookahead = next(iterator, None) if lookahead is None else lookahead, None
        if item is None:
            return
        expected_time, timestamp = previous_time + duration, get_timestamp(item)
        time = expected_time if timestamp is None else timestamp + shift
        if not previous_time < time <= expected_time + duration + tolerance:
            lookahead = next(iterator, None)
            next_timestamp = None if lookahead is None else get_timestamp(lookahead)
            next_time = -math.inf if next_timestamp is None else next_timestamp + shift
            if previous_time < next_time and not previous_time < time <= next_time:
                time = min(expected_time, (previous_time + next_time) / 2)
            elif time <= previous_time or time > expected_time + max_gap:
                on_reset(expected_time, time - expected_time)
                shift += expected_time - time
                time = expected_time
        yield item, time
