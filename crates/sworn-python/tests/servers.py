"""The real `sworn` command, and a mirror whose conduct a test decides. All are on loopback."""

import http.client
import os
import re
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import sworn_client

SWORN = os.environ["SWORN"]


def sworn(*arguments: object, stdin: str = "") -> str:
    command = [SWORN, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@contextmanager
def running(*arguments: object) -> Iterator[str]:
    """Runs a server, and gives its address."""
    command = [SWORN, *map(str, arguments), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while not (found := re.search(r"listening on (\S+)", log)):
                line = process.stderr.readline()
                assert line, log
                log += line
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield found[1]
        finally:
            process.kill()


@dataclass
class Publisher:
    url: str
    key: str
    token: str
    """A superuser's."""

    def connect(self, servers: str | list[str] | None = None, **more: Any) -> sworn_client.Client:  # noqa: ANN401
        return sworn_client.connect(servers or self.url, key=self.key, **more)

    def sql(self, script: str) -> str:
        return sworn("sql", "--server", self.url, "--token", self.token, script)

    def add(self, stream: str, csv: str) -> None:
        place = ("--server", self.url, "--token", self.token)
        sworn("ingest", "-", "--stream", stream, *place, stdin=csv)

    def publish(self, stream: str, columns: str, csv: str = "") -> None:
        self.sql(f"CREATE STREAM {stream} ({columns}); GRANT SELECT ON {stream} TO PUBLIC")
        if csv:
            self.add(stream, csv)


@contextmanager
def publishing(data: Path, *flags: object) -> Iterator[Publisher]:
    token = sworn("sql", "--data", data, "CREATE USER root SUPERUSER")
    key = sworn("key", "--data", data)
    with running("serve", "--data", data, *flags) as url:
        yield Publisher(url, key, token)


class Relay(ThreadingHTTPServer):
    """A mirror that passes on a server's replies, with each proof as `conduct` leaves it.

    It runs in the test's own interpreter, so a call that held the GIL would never be answered.
    """

    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), Relaying)
        self.upstream = upstream.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.conduct: Callable[[bytes], bytes] = lambda proof: proof
        self.requests: list[str] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Relaying(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        self.server.requests.append(f"{self.path}\n{self.headers}")
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        upstream = http.client.HTTPConnection(self.server.upstream)
        # Either side may hang up first.
        with suppress(ConnectionError):
            upstream.request(self.command, self.path, body)
            response = upstream.getresponse()
            reply = response.read()
            if self.path.startswith(("/v1/query", "/v1/watch")):
                reply = self.server.conduct(reply)
            self.send_response(response.status)
            self.send_header("content-length", str(len(reply)))
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(reply)
        upstream.close()

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: object) -> None:
        pass


def falsified(proof: bytes) -> bytes:
    """With one bit changed near its end, which is among its rows."""
    return proof[:-9] + bytes([proof[-9] ^ 1]) + proof[-8:]
