"""The manual's `sh` and `python` examples, in order. Those marked `console` need more than a
checkout has: a camera, a server, a data set or an installer."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest

from spotter.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FONT = re.compile(r"/usr/share/fonts/\S+")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.stem,
)
def test_examples_run(page, tmp_path, monkeypatch):
    examples = EXAMPLE.findall(page.read_text("utf-8"))
    code = "".join(code for _, code in examples)
    if "spotter train" in code and not find_spec("torch"):
        pytest.skip("needs the train extra")
    if not all(Path(font).exists() for font in FONT.findall(code)):
        pytest.skip("needs Debian's fonts")
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in examples:
        if language == "python":
            exec(code, names)
            continue
        for row in re.sub(r"--minutes \d+", "--steps 2", code).splitlines():
            program, *arguments = shlex.split(row, comments=True)
            assert (program, main(arguments)) == ("spotter", 0), row


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("models/*.md")], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [heading.replace(" ", "-") for heading in headings]
