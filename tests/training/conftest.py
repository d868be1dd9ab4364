"""Restricts synthesis to a few fonts and short word lists, which load quickly."""

from pathlib import Path

import pytest

_FONT_DIRECTORY = Path("/usr/share/fonts/truetype/dejavu")


@pytest.fixture(scope="package", autouse=True)
def small_vocabulary(tmp_path_factory):
    from spotter.training.synthesis import fonts, text_sampling

    directory = tmp_path_factory.mktemp("system_fonts")
    for name in "DejaVuSans.ttf", "DejaVuSansMono.ttf":
        if (_FONT_DIRECTORY / name).exists():
            (directory / name).symlink_to(_FONT_DIRECTORY / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fonts, "SYSTEM_FONT_DIRECTORIES", (directory,))
        patch.setattr(text_sampling, "_DEFAULT_LANGUAGE_WEIGHT", 1e-9)
        yield


@pytest.fixture(scope="package")
def font_pool(small_vocabulary):
    from spotter.training.synthesis.fonts import FontPool

    if not _FONT_DIRECTORY.is_dir():
        pytest.skip("needs the DejaVu fonts")
    return FontPool()
