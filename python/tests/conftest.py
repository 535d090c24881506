"""These tests run against an installed wheel. docs/development.md says how."""

import numpy as np
import pytest
from support import save


@pytest.fixture
def pair(tmp_path):
    """Two small files, of which `head.weight` moved."""
    before = {"embed.weight": np.arange(12, dtype="f4").reshape(3, 4), "head.weight": np.ones((2, 4), "f4")}
    after = before | {"head.weight": before["head.weight"] * 1.25}
    return save(tmp_path / "before.npz", before), save(tmp_path / "after.npz", after)


@pytest.fixture(scope="session")
def large_pair(tmp_path_factory):
    """Two files that are cut into several parts, most of them within one tensor."""
    folder = tmp_path_factory.mktemp("large")
    random = np.random.default_rng(0)
    before = {"big": random.random((2500, 2500), "f4"), "small": random.random(7, "f4")}
    after = {name: values * np.float32(1.001) for name, values in before.items()}
    return save(folder / "before.npz", before), save(folder / "after.npz", after)
