"""One publisher for all tests, and a memory of checkpoints for each."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from servers import Publisher, Relay, publishing

SALES = """ts,item,total
2026-03-01T09:00:00Z,tea,3.50
2026-03-01T09:01:10Z,cake,4.25
2026-03-01T23:30:00Z,tea,1.00
"""


@pytest.fixture(scope="session")
def publisher(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Publisher]:
    for name in [name for name in os.environ if name.startswith("SWORN_")]:
        del os.environ[name]
    with publishing(tmp_path_factory.mktemp("publisher") / "data") as it:
        it.publish("sales", "ts timestamp, item text, total decimal(9,2)", SALES)
        yield it


@pytest.fixture
def relay(publisher: Publisher) -> Iterator[Relay]:
    with Relay(publisher.url) as it:
        yield it


@pytest.fixture(autouse=True)
def own_home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
