"""The direction of imports between packages."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "spotter"
BASE = {"errors", "results", "config", "core"}
STAGES = {"video", "cascade", "changes", "localize", "read", "appearance", "track"}
LIBRARY = STAGES | {"captions", "notes", "engine", "output"}
APPLICATIONS = {"archive", "evaluation", "monitoring", "redaction"}
ALLOWED = {
    **{name: set() for name in BASE | STAGES | {"captions", "notes"}},
    "localize": {"cascade"},
    "track": {"appearance"},
    "engine": STAGES,
    "output": {"captions", "notes", "video"},
    **dict.fromkeys(APPLICATIONS, LIBRARY),
    "training": LIBRARY | APPLICATIONS,
    "cli": LIBRARY | APPLICATIONS | {"training"},
}


def find_imported_packages(path):
    """Return the packages of Spotter that `path` imports at run time."""
    names, nodes = set(), [ast.parse(path.read_text("utf-8"))]
    while nodes:
        match node := nodes.pop():
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                continue
            case ast.ImportFrom(module="spotter"):
                names |= {f"spotter.{alias.name}" for alias in node.names}
            case ast.ImportFrom():
                names.add(node.module)
            case ast.Import():
                names |= {alias.name for alias in node.names}
        nodes += ast.iter_child_nodes(node)
    return {name.split(".")[1] for name in names if name.startswith("spotter.")}


def test_every_package_is_listed_and_only_three_modules_are_loose():
    loose = {path.stem for path in PACKAGE.glob("[a-z]*.py")}
    assert loose == BASE - {"core"}
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} | loose == set(ALLOWED)


@pytest.mark.parametrize("name", sorted(ALLOWED))
def test_imports_point_to_lower_layers(name):
    is_loose = name in BASE - {"core"}
    paths = [PACKAGE / f"{name}.py"] if is_loose else (PACKAGE / name).rglob("*.py")
    allowed = ALLOWED[name] | {name} | (BASE - {"core"} if is_loose else BASE)
    for path in paths:
        assert find_imported_packages(path) <= allowed, path


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from spotter.cli.main import main; main(['--help']);"
        "print(*{'numpy', 'numba', 'cv2', 'av', 'onnxruntime'} & set(sys.modules), file=sys.stderr)"
    )
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, cwd=PACKAGE.parent, check=True)
    assert result.stderr.strip() == ""
