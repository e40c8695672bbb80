import numpy as np
import pytest
from hypothesis import settings
from samples import write_gratings
from skimage import data

# Seeded, so that a failure repeats; no deadline, because the first example compiles kernels.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path_factory, monkeypatch):
    """Keep each test from reading another's cache entries, or writing to the user's cache."""
    monkeypatch.setenv("GLANCELAB_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def image_directory(tmp_path):
    return write_gratings(tmp_path / "gratings", 8)


@pytest.fixture(scope="session")
def photograph():
    return (data.camera()[80:400:2, 140:500:2] / 255).astype(np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
