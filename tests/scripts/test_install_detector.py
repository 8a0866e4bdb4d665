import ast
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts import install_detector

ROOT = Path(__file__).parents[2]
COMMANDS = ["detect", "watch", "serve", "report"]
ON_REQUEST = {"pandas", "supervision"}  # only to convert detections for them
FOR_TRAINING = {"anny", "easypytorch3d", "hydra-core", "lightning", "torchvision"}


def source_of(module):
    path = ROOT.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


def imports(node):
    """Those inside functions too, but not those for the type checker."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def libraries_behind(*modules):
    """Each library that they can reach, with a module that imports it."""
    waiting, seen, libraries = list(modules), set(), {}
    while waiting:
        module = waiting.pop()
        if module not in seen and (source := source_of(module)):
            seen.add(module)
            for name in imports(ast.parse(source.read_text())):
                waiting.append(name)
                libraries[name.split(".")[0]] = module
    return {
        name: user for name, user in libraries.items() if name not in {"tiledet", *sys.stdlib_module_names}
    }


def with_what_they_require(names):
    waiting, found = list(names), set()
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in found:
            found.add(name)
            needs = map(Requirement, metadata.requires(name) or [])
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found


def test_the_small_environment_holds_all_that_its_commands_import():
    installed = with_what_they_require(Requirement(line).name for line in install_detector.requirements())
    assert not installed & FOR_TRAINING
    homes = metadata.packages_distributions()
    roots = [f"tiledet.cli.{name}" for name in ("main", *COMMANDS)]
    used = libraries_behind("tiledet.deploy.detector", *roots)
    assert all(map(source_of, roots)) and {"torch", "kornia", "waitress"} <= used.keys()
    missing = {
        name: user
        for name, user in used.items()
        if name not in ON_REQUEST and installed.isdisjoint(map(canonicalize_name, homes[name]))
    }
    assert missing == {}


@pytest.mark.parametrize("files", [["notes.txt"], ["pyvenv.cfg", "lib/python3.11/site-packages/pytorch3d"]])
def test_a_folder_in_other_use_is_left_alone(tmp_path, monkeypatch, files):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setattr(install_detector, "install", lambda folder: pytest.fail("it installed"))
    monkeypatch.setattr(sys, "argv", ["install_detector.py", str(tmp_path)])
    with pytest.raises(SystemExit, match="name a new folder"):
        install_detector.main()
