import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "tiledet"
ORDER = """errors detections selection formats scene synth tiles ism tracking live deploy
evaluation draw training survey editor service cli"""
SOLE_USERS = {"av": "formats", "pytorch3d": "synth", "anny": "synth", "lightning": "training", "hydra": "cli"}


@pytest.mark.parametrize("layer", [path.name for path in sorted(PACKAGE.glob("[!_]*/"))])
def test_each_folder_imports_only_those_above_it(layer):
    above = ORDER.split()[: ORDER.split().index(layer) + 1]
    for path in (PACKAGE / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
                library, part, *_ = [*name.split("."), "errors"]
                assert SOLE_USERS.get(library, layer) == layer, f"{path} imports {name}"
                assert library != "tiledet" or part in above, f"{path} imports {name}"
