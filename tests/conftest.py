import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

REFERENCE = Path(os.environ.get("STRICTBOUNDS_REFERENCE", Path(__file__).parents[2] / "shared" / "reference"))


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's problems and answers, which is not part of this repository."""
    if not REFERENCE.is_dir():
        pytest.skip("the reference problems are absent; set STRICTBOUNDS_REFERENCE to their folder")
    return REFERENCE


@pytest.fixture(scope="session")
def expected(reference):
    return lambda name: dict(np.load(reference / f"{name}.expected.npz"))
