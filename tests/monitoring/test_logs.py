import csv
from datetime import UTC, datetime

from spotter.monitoring.events import Event
from spotter.monitoring.logs import open_log

WALL_TIME = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)


def create_event(kind, time, text, region, line_id, y=0):
    polygon = (0, y), (80, y), (80, y + 20), (0, y + 20)
    return Event(kind, time, text, None, region, polygon, 1, line_id, WALL_TIME)


def read_rows(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def test_csv_rows_are_sorted_and_readable_before_the_log_is_closed(tmp_path):
    log = open_log(str(path := tmp_path / "a.csv"), ["a", "b"], is_live=False)
    log.add_event(create_event("appear", 0, "-1.5", "a", 1))
    log.add_event(create_event("appear", 0, "=cmd()", "b", 2))
    log.add_event(create_event("change", 1.1, "-2+3", "a", 1))
    log.add_event(create_event("disappear", 1, "=cmd()", "b", 2))
    log.advance_time(3)
    assert read_rows(path) == [
        ["time", "a", "b"],
        ["0.000", "-1.5", "'=cmd()"],
        ["1.000", "-1.5", ""],
        ["1.100", "'-2+3", ""],
    ]
    log.close()


def test_csv_joins_lines_in_reading_order_and_is_empty_while_the_source_is_lost(tmp_path):
    log = open_log(str(path := tmp_path / "a.csv"), [None], is_live=True)
    log.add_event(create_event("appear", 0, "second", None, 1, y=40))
    log.add_event(create_event("appear", 0, "first", None, 2))
    log.add_event(Event("lost", 0.5, wall_time=WALL_TIME))
    log.add_event(Event("restored", 4, wall_time=WALL_TIME))
    log.close()
    wall_time = "2030-01-02T03:04:05.000+00:00"
    assert read_rows(path) == [
        ["time", "wall_time", "source", "text"],
        ["0.000", wall_time, "connected", "first second"],
        ["0.500", wall_time, "lost", ""],
        ["4.000", wall_time, "connected", "first second"],
    ]
