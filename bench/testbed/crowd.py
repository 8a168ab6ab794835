"""The visitors: one `sworn visit` each, on the client's host."""

import math
import random
import time
from collections import Counter
from contextlib import ExitStack

from .audience import Group, group_of, identifier_of
from .failure import Failure
from .lab import Lab
from .plan import Pipeline, Point
from .process import Process
from .topology import EDGE_PORT, PAGE_MS, Host

# A visitor's first requests open the edge's connections to the origin, and are not timed.
WARM_UP_VISITS = 2


def size_at(point: Point) -> int:
    """How many visitors make this load, if each rests for as long as its page takes."""
    return math.ceil(point.load * 2 * PAGE_MS * max(point.scale, 1) / 1000)


class Crowd:
    """Visitors who have consented, and hold what their pipeline needs."""

    def __init__(self, lab: Lab, pipeline: Pipeline, size: int) -> None:
        self._lab, self._pipeline = lab, pipeline
        self._jars = [lab.new_path("jar.json") for _ in range(size)]
        if pipeline is not Pipeline.USUAL:
            self._join()

    def click(self, point: Point, seconds: float) -> Counter[Group]:
        """Keeps the load up for about this long after the warm-up. Returns what must be counted."""
        size = size_at(point)
        cycle, page = size / point.load, PAGE_MS * point.scale / 1000
        count = WARM_UP_VISITS + math.ceil(seconds / cycle)
        # Unequal pauses keep the clicks from falling in step with a period or a trigger.
        chance, visitors, start = random.Random(size), [], time.monotonic()
        with ExitStack() as stack:
            for number in range(size):
                time.sleep(max(0, start + number / point.load - time.monotonic()))
                pause = round(1000 * (cycle - page) * chance.uniform(0.9, 1.05))
                more = "--count", str(count), "--pause", f"{pause}ms"
                visitors.append(self._visit(stack, number, *more))
            logs = "".join(visitor.finish(60 + 10 * seconds) for visitor in visitors)
        if self._pipeline is Pipeline.TRANSPORT and "no token" in logs:
            raise Failure("a visitor had no token, so the switch could not count it")
        return Counter(group_of(number) for number in range(size) for _ in range(count))

    def _join(self) -> None:
        """Has each visitor ask until it has a cookie, which an edge sets only once configured."""
        deadline, waiting = time.monotonic() + 30, list(range(len(self._jars)))
        while waiting:
            if time.monotonic() > deadline:
                raise Failure("the edge set no cookie in 30 seconds")
            with ExitStack() as stack:
                for visitor in [self._visit(stack, n, "--header", f"Join: {n}") for n in waiting]:
                    visitor.finish()
            waiting = [n for n in waiting if "sworn-" not in self._jars[n].read_text()]

    def _visit(self, stack: ExitStack, number: int, *more: str) -> Process:
        arguments = [
            *("visit", f"https://{Host.EDGE.value}:{EDGE_PORT}/", "--no-0rtt"),
            *("--tls-ca", self._lab.certificate, "--jar", str(self._jars[number])),
        ]
        if self._pipeline is not Pipeline.TRANSPORT:
            arguments.append("--no-tokens")
        if self._pipeline is Pipeline.USUAL:
            arguments += ["--header", f"Cookie: id={identifier_of(number)}"]
        return self._lab.sworn(stack, Host.CLIENT, *arguments, *more)
