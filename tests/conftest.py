import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real footage, which is not part of the project."""
    folder = os.environ.get("TILEDET_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TILEDET_DATA does not name the folder of real footage")
    return Path(folder)
