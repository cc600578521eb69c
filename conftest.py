"""Applies to the tests and to the examples in docstrings."""

import os

import pytest


@pytest.fixture(autouse=True)
def _own_data_folder(monkeypatch, tmp_path):
    """No test may touch the user's own models."""
    for name in os.environ.keys() & {"NBSTREAM_REDIS_URL", "NBSTREAM_MODEL", "NBSTREAM_TOKEN"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NBSTREAM_DATA_DIR", str(tmp_path / "data"))
