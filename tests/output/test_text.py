from dataclasses import replace

import pytest

from spotter.output.manager import OutputManager
from spotter.video import SourceInfo
from tests.notes.support import CODE_ROWS, create_code_lines
from tests.output.fakes import create_frame, create_line


@pytest.mark.parametrize("is_live", [True, False])
def test_live_line_is_printed_once_when_confirmed_and_again_when_finished(capsys, is_live):
    sign = create_line("EXIT", 0, 0.04, track_id=1)
    with OutputManager([], print_lines=True) as outputs:
        outputs.begin(SourceInfo("camera 0", "camera", live=is_live))
        for index in range(1, 4):
            outputs.write(create_frame(index, active=(replace(sign, end=index / 25),)))
        assert capsys.readouterr().out == "00:00:00.000  --:--:--.---  EXIT\n" * is_live
        outputs.write(create_frame(4, finished=(replace(sign, end=0.16),)))
    assert capsys.readouterr().out == "00:00:00.000  00:00:00.160  EXIT\n"


def test_printed_lines_with_equal_times_keep_their_indentation(capsys):
    with OutputManager([], print_lines=True) as outputs:
        outputs.begin(SourceInfo("code.mp4", "file"))
        outputs.write(create_frame(0, finished=tuple(create_code_lines(CODE_ROWS))))
    expected = [f"00:00:00.000  00:00:05.000  {row}" for row in CODE_ROWS if row]
    assert capsys.readouterr().out.splitlines() == expected
