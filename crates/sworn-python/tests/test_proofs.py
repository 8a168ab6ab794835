"""Saving proofs, and checking them offline."""

from pathlib import Path

import pytest

from servers import Publisher, Relay, falsified, sworn
from sworn_client import RejectedError, verify

SQL = "SELECT ts::date, item FROM sales"


def test_the_package_and_the_command_read_each_others_proofs(
    publisher: Publisher, tmp_path: Path
) -> None:
    ours, theirs, key = tmp_path / "ours", tmp_path / "theirs", publisher.key
    rows = publisher.connect().query(SQL, proof=ours).rows()
    assert "cake" in sworn("verify", ours, "--key", key, "--sql", SQL)
    sworn("query", "--server", publisher.url, "--key", key, "--proof", theirs, SQL)
    for proof in [theirs, str(theirs), ours.read_bytes()]:
        answer = verify(proof, key=key)
        assert (answer.question, answer.rows()) == (SQL, rows)


def test_a_changed_or_other_proof_is_rejected(publisher: Publisher, tmp_path: Path) -> None:
    publisher.connect().query(SQL, proof=tmp_path / "proof")
    proof = (tmp_path / "proof").read_bytes()
    for wrong in [falsified(proof), proof[:-1], proof + b"\0", b"", b"no proof at all"]:
        with pytest.raises(RejectedError):
            verify(wrong, key=publisher.key)
    with pytest.raises(RejectedError):
        verify(proof, key=publisher.key, sql="SELECT item FROM sales")
    with pytest.raises(FileNotFoundError, match="missing"):
        verify(tmp_path / "missing", key=publisher.key)


def test_a_rejected_proof_is_not_saved(publisher: Publisher, relay: Relay, tmp_path: Path) -> None:
    (folder := tmp_path / "proofs").mkdir()
    (folder / "proof").write_text("earlier")
    relay.conduct = falsified
    with pytest.raises(RejectedError):
        publisher.connect(relay.url).query(SQL, proof=folder / "proof")
    assert [file.read_text() for file in folder.iterdir()] == ["earlier"]
