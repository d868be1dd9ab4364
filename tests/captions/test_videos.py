import cv2

from tests.scenes import FONT, EngineRun, create_background, draw_text, measure_text_width


def test_caption_that_overlaps_a_title_is_selected_without_it():
    background = draw_text(create_background(), "CHANNEL SEVEN", 470, 338, 20)
    texts = "we walked along the river until dark", "and nobody spoke about the letter again"
    frames = []
    for text, frame_count in ((texts[0], 12), ("", 20), (texts[1], 12), ("", 3)):
        frame, half_width = background.copy(), measure_text_width(text, 22) // 2
        if text:
            frame[314:346, 316 - half_width : 324 + half_width] = 0
            cv2.putText(frame, text, (320 - half_width, 337), (255, 255, 255), FONT, 22, 400)
        frames += [frame] * frame_count
    assert EngineRun(frames, rate=10).cues == [(texts[0], 0, 1.2), (texts[1], 3.2, 4.4)]
