"""Attempts on a limit of a publisher or of its console."""

import select
import time
from collections.abc import Callable
from http.client import IncompleteRead
from urllib.parse import quote

from . import web
from .commands import DATA, bulky, fill, numbered, repeat, union
from .files import MIB, arrow_nulls, varint
from .judge import Attempt
from .lab import OK, Lab
from .web import request

ROWS = "POST /v1/streams/t/rows"


def publish(lab: Lab, rows: str | bytes, user: str = "SUPERUSER") -> tuple[int, str]:
    """A publisher of the stream `t`: its port, and a user's token."""
    fill(lab, rows)
    token = lab.prepare("sql", f"CREATE USER u {user}", *DATA)
    return lab.serve("serve", *DATA), token


def bearer(token: str) -> web.Headers:
    return {"Authorization": f"Bearer {token}"}


def post(line: str, body: Callable[[int], str | bytes], rows: str = numbered(1)) -> Attempt:
    def attempt(lab: Lab, size: int) -> str:
        content = body(size)
        port, token = publish(lab, rows)
        return web.exchange(port, request(line, content, bearer(token)))

    return attempt


def cells(lab: Lab, count: int) -> str:
    """Nulls for a stream of 1,000 columns, its arrival time among them."""
    rows = "a," + repeat("c{}", 998, ",") + "\n" + repeat("1", 999, ",") + "\n"
    return post(ROWS, lambda n: arrow_nulls(n // 1000), rows)(lab, count)


def tickets(lab: Lab, names: int) -> str:
    url = "http://127.0.0.1:1"
    streams = repeat("CREATE STREAM s{0} (a TEXT) WITH (purposes = 'p'); ", 1, "")
    views = "CREATE VIEW v{0} WITH (purpose = 'p') AS SELECT a FROM s0; GRANT SELECT ON v{0} TO m"
    script = f"CREATE USER m WITH (mirror = '{url}'); {streams}{repeat(views, names, '; ')}"
    lab.prepare("sql", script, *DATA)
    line = f"POST /v1/tickets?mirror={url}&streams={repeat('v{}', names, ',')}"
    return post(line, lambda _: "")(lab, names)


def slow_body(lab: Lab, seconds: int) -> str:
    port, token = publish(lab, numbered(1))
    peer, message = lab.connect(port), request(ROWS, numbered(1), bearer(token))
    peer.sendall(message[:-1])
    if not select.select([peer], [], [], seconds)[0]:
        peer.sendall(message[-1:])
    return web.outcome(web.head(peer))


def slow_reader(lab: Lab, seconds: int) -> str:
    peer = lab.connect(publish(lab, bulky(1))[0])
    peer.sendall(request("POST /v1/query", union(16)))
    response = web.head(peer)
    time.sleep(seconds)
    try:
        response.read()
    except (ConnectionResetError, IncompleteRead):
        return "cut off"
    return web.outcome(response)


def queue(lab: Lab, mebibytes: int) -> str:
    """Bodies of 16 MiB that each lack their last byte, and then a small whole one."""
    port, token = publish(lab, numbered(1))
    message = request(ROWS, b"\n" * (16 * MIB), bearer(token))[:-1]
    peers = [lab.connect(port) for _ in range(mebibytes // 16)]
    for peer in peers:
        web.send(peer, message)
    if refused := select.select(peers, [], [], 0.5)[0]:
        return web.outcome(web.head(refused[0]))
    return web.exchange(port, request(ROWS, numbered(1), bearer(token)))


def crowd(mebibytes: int, message: bytes) -> Attempt:
    """Clients that ask for something large in turn, and leave it unread."""

    def attempt(lab: Lab, clients: int) -> str:
        port, _ = publish(lab, bulky(mebibytes))
        for _ in range(clients):
            peer = lab.connect(port)
            peer.sendall(message)
            if (outcome := web.outcome(web.head(peer))) != OK:
                return outcome
        return OK

    return attempt


def step(slide: int = 1) -> str:
    """That of a watcher which has seen more than there is, and so waits as long as any can."""
    sql = quote(f"SELECT count(*) FROM t WINDOW SIZE 100, SLIDE EVERY {slide}")
    return f"GET /v1/watch?sql={sql}&step=01010101{varint(1000).hex()}0000010114"


def watchers(lab: Lab, count: int) -> str:
    port, _ = publish(lab, numbered(1))
    peers, message = [lab.connect(port) for _ in range(count)], request(step())
    for peer in peers:
        peer.sendall(message)
    return min((web.outcome(web.head(peer)) for peer in peers), key=lambda it: it == OK)


def quota(name: str, message: Callable[[int, web.Headers], bytes]) -> Attempt:
    """Requests at once from a user whose quota is 5."""

    def attempt(lab: Lab, count: int) -> str:
        port, token = publish(lab, numbered(1), f"WITH ({name} = 5)")
        peers = [lab.connect(port) for _ in range(count)]
        for number, peer in enumerate(peers, 1):
            peer.sendall(message(number, bearer(token)))
        return min((web.outcome(web.head(peer)) for peer in peers), key=lambda it: it == OK)

    return attempt


def console(rows: Callable[[int], str | bytes], sql: str) -> Attempt:
    def attempt(lab: Lab, size: int) -> str:
        try:
            answer = web.Console(*publish(lab, rows(size))).call("query", sql=sql)
        except web.Console.Refused as refusal:
            return str(refusal)
        if len(answer["rows"]) < answer["total"]:
            return f"sent {len(answer['rows'])} of {answer['total']} rows"
        return OK if answer["verdict"]["proof"] else "no proof to save"

    return attempt


def console_verifies(lab: Lab, mebibytes: int) -> str:
    outcome = console(bulky, "SELECT count(DISTINCT a) FROM t")(lab, mebibytes)
    return OK if outcome == "no proof to save" else outcome


def sessions(lab: Lab, count: int) -> str:
    port, token = publish(lab, numbered(1))
    oldest, *_ = (web.Console(port, token) for _ in range(count))
    try:
        oldest.call("whoami")
    except web.Console.Refused as refusal:
        return str(refusal)
    return OK
