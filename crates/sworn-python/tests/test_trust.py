"""What a reader demands of its servers, and the exception for each way to fall short."""

import copy
import pickle
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

import sworn_client
from servers import Publisher, Relay, falsified, publishing, running, sworn
from sworn_client import (
    FailedError,
    InvalidError,
    RefusedError,
    RejectedError,
    StaleError,
    SwornWarning,
)

ITEMS = "SELECT item FROM sales"
ROWS = [("tea",), ("cake",), ("tea",)]


def test_the_verdict_says_who_signed_and_when(publisher: Publisher) -> None:
    answer = publisher.connect().query("SELECT sum(total) FROM sales")
    verdict = answer.verdict
    assert answer.rows() == [(Decimal("8.75"),)]
    assert str(verdict).startswith("verified: signed by ")
    assert "3 rows in the stream" in str(verdict)
    assert (verdict.key, verdict.sampling_rate, verdict.warnings) == (publisher.key, 1, [])
    assert max(abs(datetime.now(UTC) - verdict.as_of), verdict.delay) < timedelta(hours=1)
    assert not (verdict.is_estimate or verdict.is_partial or verdict.is_incomplete)
    assert publisher.connect().query(f"{ITEMS} WINDOW SIZE 10").verdict.is_partial


def test_no_exception_passes_for_another() -> None:
    kinds = [FailedError, InvalidError, RefusedError, RejectedError, StaleError]
    for kind in kinds:
        assert [other for other in kinds if issubclass(kind, other)] == [kind]
        assert isinstance(pickle.loads(pickle.dumps(kind("why"))), sworn_client.Error)


def test_a_lying_mirror_is_rejected_and_the_next_is_asked(
    publisher: Publisher, relay: Relay
) -> None:
    assert publisher.connect(relay.url).query(ITEMS).rows() == ROWS
    relay.conduct = falsified
    with pytest.raises(RejectedError, match=relay.url):
        publisher.connect(relay.url).query(ITEMS)
    with pytest.warns(SwornWarning, match=relay.url) as caught:
        answer = publisher.connect([relay.url, publisher.url]).query(ITEMS)
    assert (answer.rows(), len(answer.verdict.warnings)) == (ROWS, 1)
    assert caught[0].filename == __file__


def test_another_key_is_rejected(publisher: Publisher, tmp_path: Path) -> None:
    sworn("sql", "--data", tmp_path / "other", "CREATE USER other")
    with pytest.raises(RejectedError):
        sworn_client.connect(publisher.url, key=sworn("key", "--data", tmp_path / "other")).query(
            ITEMS
        )


def test_an_old_answer_is_stale(publisher: Publisher) -> None:
    with pytest.raises(StaleError):
        publisher.connect(max_age=timedelta(0)).query(ITEMS)


@pytest.mark.parametrize("state_home", ["absolute", "relative"])
def test_a_frozen_mirror_is_stale_to_a_reader_whose_command_has_seen_more(
    publisher: Publisher,
    relay: Relay,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    state_home: str,
) -> None:
    if state_home == "relative":
        monkeypatch.setenv("XDG_STATE_HOME", "ignored")
    stream, proofs = f"frozen_{state_home}", []
    sql = f"SELECT count(*) FROM {stream}"
    publisher.publish(stream, "n integer", "n\n1\n")
    relay.conduct = lambda proof: proofs.append(proof) or proofs[0]
    forgetful = publisher.connect([relay.url], state_dir=False)
    assert forgetful.query(sql).rows() == [(1,)]

    publisher.add(stream, "n\n2\n")
    sworn("query", "--server", publisher.url, "--key", publisher.key, sql)
    with pytest.raises(StaleError):
        publisher.connect(relay.url).query(sql)
    assert forgetful.query(sql).rows() == [(1,)]
    assert publisher.connect(relay.url, state_dir=tmp_path / "own").query(sql).rows() == [(1,)]
    assert list((tmp_path / "own").rglob(f"{stream}.head"))


def test_a_fork_is_rejected_with_its_evidence(tmp_path: Path) -> None:
    one, other = tmp_path / "one", tmp_path / "other"
    sworn("ingest", "-", "--stream", "s", "--public", "--data", one, stdin="n\n1\n")
    shutil.copytree(one, other)
    sworn("ingest", "-", "--stream", "s", "--data", one, stdin="n\n2\n")
    sworn("ingest", "-", "--stream", "s", "--data", other, stdin="n\n3\n")
    key = sworn("key", "--data", one)
    with running("serve", "--data", one) as url:
        sworn_client.connect(url, key=key).query("SELECT n FROM s")
    with running("serve", "--data", other) as url, pytest.raises(RejectedError) as caught:
        sworn_client.connect(url, key=key).query("SELECT n FROM s")
    (tmp_path / "evidence").write_bytes(caught.value.evidence)
    assert "two histories" in sworn("verify", "--fork", tmp_path / "evidence", "--key", key)


def test_a_private_stream_takes_a_token_that_no_mirror_sees(
    publisher: Publisher, relay: Relay
) -> None:
    token = publisher.sql(
        "CREATE STREAM private (n integer); CREATE USER lab; GRANT SELECT ON private TO lab"
    )
    sql = "SELECT count(*) FROM private"
    with pytest.raises(RefusedError):
        publisher.connect().query(sql)
    assert publisher.connect(token=token).query(sql).rows() == [(0,)]
    assert publisher.connect(relay.url, token=token).query(ITEMS).rows() == ROWS
    assert relay.requests
    assert token not in "".join(relay.requests)


@pytest.mark.filterwarnings("ignore::sworn_client.SwornWarning")
def test_mirrors_that_each_hold_a_partition_answer_together(tmp_path: Path) -> None:
    data, proof, sql = tmp_path / "data", tmp_path / "proof", "SELECT sum(n) FROM s"
    sworn("sql", "--data", data, "CREATE STREAM s (n integer) WITH (partitions = 2)")
    rows = "".join(f"{n}\n" for n in ["n", *range(101)])
    sworn("ingest", "-", "--stream", "s", "--public", "--data", data, stdin=rows)
    with publishing(data) as it:
        mirror = ("mirror", "--from", it.url, "--key", it.key)
        with (
            running(*mirror, "--data", tmp_path / "low", "--partition", 0) as low,
            running(*mirror, "--data", tmp_path / "high", "--partition", 1) as high,
        ):
            # They must first make their copies.
            while not proof.exists():
                time.sleep(0.05)
                with suppress(sworn_client.Error):
                    answer = it.connect([low, high]).query(sql, proof=proof)
            with pytest.raises(RejectedError, match="partition"):
                it.connect(low).query(sql)
    assert answer.rows() == sworn_client.verify(proof, key=it.key).rows() == [(5050,)]


def test_witnesses_are_demanded(publisher: Publisher, tmp_path: Path) -> None:
    data, proof = tmp_path / "data", tmp_path / "proof"
    sworn("ingest", "-", "--stream", "s", "--public", "--data", data, stdin="n\n1\n")
    key = sworn("key", "--data", data)
    with running("witness", "--data", tmp_path / "absent", "--name", "absent", "--key", key):
        absent = sworn("key", "--data", tmp_path / "absent")
    with running("witness", "--data", tmp_path / "witness", "--key", key) as url:
        witness = sworn("key", "--data", tmp_path / "witness")
        with publishing(data, "--witness", f"{witness}@{url}") as it:
            it.add("s", "n\n2\n")
            client = it.connect(witnesses=[witness, absent], quorum=1)
            assert len(client.query("SELECT n FROM s", proof=proof)) == 2
            with pytest.raises(RejectedError, match="cosignatures"):
                it.connect(witnesses=[witness, absent]).query("SELECT n FROM s")
    assert len(sworn_client.verify(proof, key=key, witnesses=witness)) == 2
    with pytest.raises(RejectedError, match="cosignatures"):
        sworn_client.verify(proof, key=key, witnesses=absent)
    with pytest.raises(InvalidError, match="at least 1"):
        publisher.connect(witnesses=witness, quorum=0)


def test_an_own_authority_is_trusted_only_if_it_is_named(tmp_path: Path) -> None:
    certificate, secret = tmp_path / "certificate.pem", tmp_path / "secret.pem"
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    subprocess.run([*make.split(), "-out", certificate, "-keyout", secret], check=True)
    sworn("ingest", "-", "--stream", "s", "--public", "--data", tmp_path / "data", stdin="n\n1\n")
    with publishing(tmp_path / "data", "--tls-cert", certificate, "--tls-key", secret) as it:
        client = it.connect(tls_ca=certificate, token=it.token)
        receipt = client.send("s", pa.table({"n": [2]}))
        assert client.query("SELECT n FROM s", after=receipt).rows() == [(1,), (2,)]
        with pytest.raises(FailedError, match="certificate"):
            it.connect().query("SELECT n FROM s")


def test_servers_that_are_down_have_failed(publisher: Publisher) -> None:
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(FailedError, match="cannot be reached"):
            publisher.connect([url, url]).query(ITEMS)


@pytest.mark.parametrize(
    "wrong",
    [
        {"servers": []},
        {"servers": "mirror"},
        {"key": "key"},
        {"token": ""},
        {"max_age": -1},
        {"max_age": float("nan")},
        {"witnesses": "witness"},
        {"quorum": 1},
        {"timezone": "Mars/Olympus"},
        {"tls_ca": __file__},
    ],
)
def test_a_wrong_argument_is_invalid(publisher: Publisher, wrong: dict[str, object]) -> None:
    with pytest.raises(InvalidError):
        sworn_client.connect(**{"servers": publisher.url, "key": publisher.key, **wrong})


@pytest.mark.parametrize(
    "sql", ["SELEC 1", "SELECT cost FROM sales", "SELECT total / 0 FROM sales"]
)
def test_a_wrong_query_is_invalid(publisher: Publisher, sql: str) -> None:
    with pytest.raises(InvalidError):
        publisher.connect().query(sql)


def test_only_the_verifier_makes_an_answer(publisher: Publisher) -> None:
    class Forged(sworn_client.Answer):
        def __new__(cls) -> "Forged":
            return object.__new__(cls)

    for kind in [sworn_client.Answer, sworn_client.Update, sworn_client.Verdict, Forged]:
        for make in [type.__call__, object.__new__]:
            with pytest.raises(TypeError):
                make(kind)
    answer = publisher.connect().query(ITEMS)
    for made, attribute in [(answer, "verdict"), (answer, "rows"), (answer.verdict, "key")]:
        with pytest.raises(AttributeError):
            setattr(made, attribute, None)
        for duplicate in [pickle.dumps, copy.copy]:
            with pytest.raises(TypeError):
                duplicate(made)
