"""Make a small environment for `tiledet detect`, `watch`, `serve` and `report`, on a CPU build of torch.

python scripts/install_detector.py DIR
"""

import argparse
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
TORCH = "torch==2.13.0"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# What those commands import. The versions are pyproject.toml's, but for torch's, which only pytorch3d needs.
PACKAGES = {
    "av",
    "defusedxml",
    "filelock",
    "flask",
    "kornia",
    "matplotlib",
    "numpy",
    "opencv-python-headless",
    "paho-mqtt",
    "pillow",
    "platformdirs",
    "prometheus-client",
    "pydantic",
    "rich",
    "ruamel.yaml",
    "safetensors",
    "scipy",
    "shapely",
    "torch",
    "trimesh",
    "tzdata",
    "tzlocal",
    "waitress",
}
# The packages' own tests, which are an eighth of the size. numpy's stay, as some of its versions import them.
OWN_TESTS = ["torch/test", "torch/bin/test_*"]
OWN_TESTS += [f"{package}/**/tests" for package in ("matplotlib", "networkx", "scipy", "shapely", "sympy")]


def requirements() -> list[str]:
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    pinned = {re.split(r"[^\w.-]", line)[0]: line for line in project["dependencies"]} | {"torch": TORCH}
    return [pinned[name] for name in sorted(PACKAGES)]


def install(folder: Path) -> Path:
    """Returns the folder of the environment's commands."""
    venv.create(folder, with_pip=True, symlinks=sys.platform != "win32")
    commands = folder / ("Scripts" if sys.platform == "win32" else "bin")
    pip = [commands / "python", "-m", "pip", "install"]
    if sys.platform == "linux":  # Elsewhere the usual torch is the CPU build.
        torch = [*pip, "--no-deps", f"{TORCH}+cpu"]
        # A mirror or a folder of wheels that pip is set up with comes first, so that this works offline.
        if subprocess.run(torch, capture_output=True).returncode:
            subprocess.run([*torch, "--index-url", TORCH_CPU_INDEX], check=True)
    # pip would complain that an earlier tiledet lacks its packages for training.
    subprocess.run([*pip, "--no-warn-conflicts", *requirements()], check=True)
    subprocess.run([*pip, "--no-deps", PROJECT], check=True)
    for pattern in OWN_TESTS:
        for tests in _installed(folder, pattern):
            if tests.is_dir():
                shutil.rmtree(tests)
            else:
                tests.unlink(missing_ok=True)
    return commands


def _installed(folder: Path, pattern: str) -> list[Path]:
    return list(folder.glob(f"[Ll]ib/**/site-packages/{pattern}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder, or an earlier one to upgrade")
    folder = parser.parse_args().folder.absolute()
    if any(folder.glob("*")) and not (folder / "pyvenv.cfg").exists():
        sys.exit(f"{folder}: holds other files; name a new folder")
    if _installed(folder, "pytorch3d"):
        sys.exit(f"{folder}: is a whole install, whose pytorch3d needs its own torch; name a new folder")
    try:
        print(f"Installed {install(folder) / 'tiledet'}")
    except OSError as error:
        sys.exit(f"{folder}: {error.strerror}")
    except subprocess.CalledProcessError:
        sys.exit(f"{folder}: pip failed, as it says above")


if __name__ == "__main__":
    main()
