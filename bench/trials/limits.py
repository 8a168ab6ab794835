"""The limits that the docs state, each named by its topic."""

from . import commands, edge, files, gateway, servers
from .commands import (
    TASK,
    application,
    apply,
    bulky,
    ingest,
    ingest_live,
    numbered,
    option,
    query,
    repeat,
    script,
    setting,
    union,
    watch,
)
from .files import MIB
from .gateway import EXECUTE, SYNC, bind, parse, session, simple
from .judge import Limit
from .process import Caps
from .servers import ROWS, console, crowd, post, quota, step
from .web import request

KIB, GIB = 1 << 10, 1 << 30
# Where a limit itself lets much be held, the cap is that and half as much again.
QUARTER_GIB, ONE_GIB, TWO_GIB = Caps(384, 20), Caps(1536, 30), Caps(3072, 30)
MINUTE = Caps(seconds=90)

SELECT = "SELECT a FROM t"
SLIDING = "SELECT count(*) FROM t WINDOW SIZE {}, SLIDE EVERY 1"
INDEXED = "CREATE STREAM t ({}) WITH (index = '{}')"
JOIN = "FROM t x JOIN t y USING (k)"
# It depends on the row, so that it is not worked out once, as a constant.
WIDE = "lpad(a::text, 1048576, 'x')"
TWO_MIB = f"({WIDE} || {WIDE})"
UNPACKS = "exit 2 .*unpacks to more than 256 MiB"
LONG_TEXT = "exit 2 .*at most 4 MiB"
MEMORY = "exit 2 .*more than 1024 MiB of memory"
BLIND = 'mode = "blind"\n[features]\nf = {{ min = 1, max = {}, bucket = 1 }}'
BY_FEATURE = 't = "SELECT f, count(*) AS n FROM requests GROUP BY f"'

# Each has its name, the sizes inside it and past it, and the refusal; then how to reach a size.
# fmt: off
LIMITS = [
    Limit("files: a row of CSV, 1 MiB", [MIB - 1], [MIB + 1, 64 * MIB],
          "exit 2 .*longer than 1 MiB", ingest(lambda n: f"a\n{'x' * n}\n")),
    Limit("files: a row of JSON, 1 MiB", [MIB - 1], [MIB + 1, 64 * MIB],
          "exit 2 .*longer than 1 MiB", ingest(lambda n: f'{{"a":"{"x" * (n - 8)}"}}\n')),
    Limit("files: columns, 1,021", [1021], [1022, 100_000], "exit 2 .*more than 1021 columns",
          ingest(lambda n: f"{repeat('c{}', n, ',')}\n{repeat('1', n, ',')}\n")),
    Limit("files: a column's name, 256 bytes", [256], [257, 500_000], "exit 2 .*256 bytes",
          ingest(lambda n: f"{'c' * n},b\n1,2\n")),
    Limit("files: nesting in JSON, 32", [32], [33, 100_000], "exit 2 .*more than 32 deep",
          ingest(lambda n: '{"a":' * n + "1" + "}" * n)),
    Limit("files: nesting in Parquet, 32", [32], [33, 100_000], "exit 2 .*more than 32 deep",
          ingest(lambda n: files.parquet(n, 1, 1))),
    Limit("files: gzip unpacks to 256 MiB + 200 times", [256], [340, 10_000], UNPACKS,
          ingest(files.gzipped), QUARTER_GIB),
    Limit("files: zstd unpacks to the same", [], [260, 100_000], UNPACKS,
          ingest(lambda n: files.zstd(files.ROW, n * MIB)), QUARTER_GIB),
    Limit("files: xlsx unpacks to the same", [8], [260, 10_000], UNPACKS,
          ingest(files.xlsx), QUARTER_GIB),
    Limit("files: Parquet unpacks to the same", [8], [380, 10_000], UNPACKS,
          ingest(lambda n: files.parquet(1, 2 * n, MIB // 2)), QUARTER_GIB),
    Limit("files: Arrow values, 128 times + 8 MiB", [MIB], [MIB + 16 * KIB, 1 << 50],
          "exit 2 .*128 times", ingest(files.arrow_nulls)),
    Limit("files: a compressed Arrow batch, 256 MiB", [256 * MIB], [256 * MIB + 8, GIB],
          "exit 2 .*256 MiB", ingest(files.arrow_compressed), QUARTER_GIB),
    Limit("files: a live Arrow batch, 1 GiB", [], [GIB, 1 << 50], "exit 2 .*over 1 GiB",
          ingest_live(lambda n: files.arrow_nulls(1, n))),
    Limit("values: timestamp(9), the year 2261", [2261], [2263], "exit 2 .*timestamp",
          ingest(lambda n: f"a\n{n}-12-31T00:00:00.000000001Z\n", "--type", "a=timestamp(9)")),

    Limit("sql: a query, 64 KiB", [64 * KIB], [64 * KIB + 1], "exit 2 .*at most 65536 bytes",
          query(SELECT.ljust)),
    Limit("sql: words and operators, 4,096", [4096], [4097, 20_000], "exit 2 .*at most 4096 words",
          query(lambda n: f"{SELECT} WHERE a IN ({repeat('a', n - 7, ',')})")),
    Limit("sql: parentheses, 32", [32], [33, 30_000], "exit 2 .*at most 32 deep",
          query(lambda n: f"SELECT {'(' * n}a{')' * n} FROM t")),
    Limit("sql: nested operators, 100", [100], [101, 4000], "exit 2 .*too deep",
          query(lambda n: f"SELECT a{' + 1' * n} FROM t")),
    Limit("sql: streams in a query, 16", [16], [17, 500], "exit 2 .*at most 16", query(union)),
    Limit("sql: windows of a row, 10,000", [10_000], [10_001, 10**15], "exit 2 .*10000",
          query("SELECT count(*) FROM HOP(t, _seq, 1, {}) GROUP BY window_start".format)),
    Limit("sql: pairs in a join, 1 GiB", [7071], [100_000], "exit 2 .*a join would take more",
          query(lambda _: f"SELECT count(*) {JOIN}", numbered), ONE_GIB),
    Limit("sql: a pattern of LIKE, 1,000 bytes", [1000], [1001, 60_000], "exit 2 .*1000 bytes",
          query(lambda n: f"{SELECT} WHERE a::text LIKE '{'%' * n}'")),
    Limit("sql: a pattern of trim, 1,000 bytes", [1000], [1001, 60_000], "exit 2 .*1000 bytes",
          query(lambda n: f"SELECT ltrim(a::text, '{'x' * n}') FROM t")),
    Limit("sql: text from ||, 4 MiB", [0], [1], LONG_TEXT,
          query(lambda n: f"SELECT length({TWO_MIB} || {TWO_MIB} || '{'x' * n}') FROM t")),
    Limit("sql: text from lpad, 4 MiB", [4 * MIB], [4 * MIB + 1, 10**15], LONG_TEXT,
          query("SELECT length(lpad(a::text, {}, 'x')) FROM t".format)),
    Limit("sql: text from replace, 4 MiB", [4], [5, 60_000], LONG_TEXT,
          query(lambda n: f"SELECT length(replace({WIDE}, 'x', '{'y' * n}')) FROM t")),
    Limit("sql: one row's values, 32 MiB", [31], [33, 500], "exit 2 .*more than 32 MiB",
          query(lambda n: f"SELECT {repeat(WIDE + ' c{}', n)} FROM t")),
    Limit("sql: results in memory, 1 GiB", [], [1100], MEMORY,
          query(lambda _: f"SELECT {WIDE} FROM t", numbered), ONE_GIB),
    Limit("sql: groups in memory, 1 GiB", [], [1100], MEMORY,
          query(lambda _: f"SELECT count(*) FROM t GROUP BY {WIDE}", numbered), ONE_GIB),
    Limit("sql: joined rows in memory, 1 GiB a stream", [], [7071], MEMORY,
          query(lambda _: f"SELECT x.a, y.a {JOIN}", numbered), TWO_GIB),
    Limit("sql: bytes after a saved proof", [], [1025, 100_000], "exit 3 .*rejected",
          commands.verify, ONE_GIB),
    Limit("sql: a decimal, 38 digits", [38], [39], "exit 2 .*38",
          script("CREATE STREAM t (a DECIMAL({}, 0))".format)),

    Limit("streams: a name, 64", [64], [65, 60_000], "exit 2 .*64",
          script(lambda n: f"CREATE STREAM {'t' * n} (a TEXT)")),
    Limit("streams: max_delay, 10 seconds", [10_000], [10_001], "exit 2 .*10 s",
          option("max_delay = '{} ms'")),
    Limit("layouts: rows in a block, 1 to 65,536", [1, 65_536], [65_537, 0], "exit 2 .*65,?536",
          option("block = {}")),
    Limit("layouts: indexed columns, 15", [15], [16], "exit 2 .*15",
          script(lambda n: INDEXED.format(repeat("c{} INT", n), repeat("c{}", n)))),
    Limit("partitions: of a stream, 64", [64], [65, 10**9], "exit 2 .*64",
          option("partitions = {}")),
    Limit("views: regions of blur, 256", [256], [257], "null", commands.blur),
    Limit("audit: a statement, 1,000 characters", [990], [1100], "cut to 100[01]$",
          commands.audited),

    Limit("watch: a query, 16 KiB", [16 * KIB], [16 * KIB + 1], "exit 2 .*(16384 bytes|16 KiB)",
          watch(lambda n: SLIDING.format(1).replace(" FROM", " FROM".rjust(n - len(SLIDING) + 6)))),
    Limit("watch: slides in a window, 1,000,000", [10**6], [10**6 + 1, 10**15], "exit 2 .*1000000",
          watch(SLIDING.format)),
    Limit("watch: panes in memory, 1 GiB", [], [1100], MEMORY,
          watch(lambda n: f"SELECT {WIDE} FROM t WINDOW SIZE {n}, SLIDE EVERY 1", 1100), ONE_GIB),

    Limit("servers: a query, 64 KiB", [64 * KIB], [64 * KIB + 1, 32 * MIB],
          "413 .*(65536 bytes|64 KiB)", post("POST /v1/query", SELECT.ljust)),
    Limit("servers: a script, 64 KiB", [64 * KIB], [64 * KIB + 1, 32 * MIB],
          "413 .*(65536 bytes|64 KiB)", post("POST /v1/sql", "CREATE USER v".ljust)),
    Limit("servers: a body of rows, 32 MiB", [32 * MIB], [32 * MIB + 1], "413 .*32 MiB",
          post(ROWS, lambda n: bulky(31).ljust(n, b"\n"), "a\nx\n"), QUARTER_GIB),
    Limit("servers: rows not yet durable, 256 MiB", [240], [272, 1024], "429 .*(queue|waiting)",
          servers.queue, QUARTER_GIB),
    Limit("servers: waiting watchers, 10,000", [10_000], [10_001], "503 .*10000 watchers",
          servers.watchers, Caps(512, 30)),
    Limit("servers: unsent proofs, 1,280 MiB", [], [21], "503 .*large proofs",
          crowd(4, request("POST /v1/query", union(16))), TWO_GIB),
    Limit("servers: long copies, 32", [32], [33], "503 .*32 copies",
          crowd(16, request("GET /v1/streams/t/copy?since=0")), Caps(1024, 20)),
    Limit("servers: streams in a ticket, 64", [64], [65], "400 .*64", servers.tickets),
    Limit("servers: a body's time, 60 seconds", [55], [65], "408 .*60s",
          servers.slow_body, MINUTE, waits=True),
    Limit("servers: a client that takes no bytes, 60 seconds", [55], [70], "cut off",
          servers.slow_reader, MINUTE, waits=True),
    Limit("producers: values in a write, 2^25", [33 * 10**6], [34 * 10**6, 10**9],
          "413 .*values", servers.cells, Caps(1024, 20)),
    Limit("quality: max_queries, as set", [5], [6], "403 .*max_queries",
          quota("max_queries", lambda _, user: request("POST /v1/query", SELECT, user))),
    Limit("quality: max_watches, as set", [5], [6], "403 .*max_watches",
          quota("max_watches", lambda n, user: request(step(n), "", user)), waits=True),

    Limit("console: rows sent, 5,000", [5000], [5001], "sent 5000 of", console(numbered, SELECT)),
    Limit("console: text sent, 8 MiB", [8], [9], "sent 128 of", console(bulky, SELECT)),
    Limit("console: a proof to save, 16 MiB", [15], [17], "no proof",
          console(bulky, "SELECT count(DISTINCT a) FROM t")),
    Limit("console: a proof to verify, 64 MiB", [63], [65], "422 .*more than a publisher verifies",
          servers.console_verifies, Caps(512)),
    Limit("console: sessions of a token, 32", [32], [33], "401 .*sign in", servers.sessions),

    Limit("applications: a file, 64 KiB", [64 * KIB], [64 * KIB + 1, 64 * MIB], "exit 2 .*64 KiB",
          apply(application().ljust)),
    Limit("applications: features, 32", [32], [33], "exit 2 .*features.*at most 32",
          apply(lambda n: application("[features]\n" + repeat("f{} = ['x']", n, "\n")))),
    Limit("applications: dimensions, 32", [32], [33], "exit 2 .*request.*at most 32",
          apply(lambda n: application("[request]\n" + repeat("d{}.path = []", n, "\n")))),
    Limit("applications: tasks, 32", [32], [33], "exit 2 .*tasks.*at most 32",
          apply(lambda n: application(tasks=repeat("t{} = " + TASK, n, "\n")))),
    Limit("applications: a name, 31", [31], [32], "exit 2 .*up to 31",
          apply(lambda n: application(name="a" * n))),
    Limit("applications: forward, 1 ms to 1 hour", [1, 3_600_000], [3_600_001, 0],
          "exit 2 .*1ms to 1h", setting("forward = '{}ms'")),
    Limit("applications: lifetime, 400 days", [400], [401], "exit 2 .*400 days",
          setting("lifetime = '{} days'")),
    Limit("applications: rotations in a lifetime, 32", [32], [33], "exit 2 .*rotate: .*from",
          setting("rotate = '1 day'\nlifetime = '{} days'")),
    Limit("applications: visitors for each cookie, 5", [2000], [1999], "exit 5 .*anonymity",
          apply(lambda n: application("[features]\nf = { min = 1, max = 99 }", audience=n))),
    Limit("applications: a dimension's value, 128 bytes", [128], [129], "counted as other",
          edge.dimension),
    Limit("blind: slots, about 630", [630], [640, 10**9], "exit 2 .*slots",
          apply(lambda n: application(BLIND.format(n), tasks=BY_FEATURE))),

    Limit("edge: a request's head, about 128 KiB", [128 * KIB], [256 * KIB, 32 * MIB], "431",
          edge.head_bytes),
    Limit("edge: a request's header lines, 100", [100], [101, 10_000], "431", edge.request_lines),
    Limit("edge: a response's header lines, 100", [100], [101], "502", edge.response_lines),
    Limit("edge: a head's time, 30 seconds", [25], [35], "cut off",
          edge.slow_head, MINUTE, waits=True),
    Limit("edge: a silent origin, 60 seconds", [55], [65], "504",
          edge.slow_origin, MINUTE, waits=True),

    Limit("gateway: connections, 256", [256], [257], "53300 .*256 connections",
          gateway.connections),
    Limit("gateway: a query, 64 KiB", [64 * KIB], [64 * KIB + 1, 32 * MIB],
          r"54000 .*at most \d+ bytes", session(lambda n: simple(SELECT.ljust(n)))),
    Limit("gateway: a query with its parameters, 64 KiB", [63 * KIB], [64 * KIB],
          "54000 .*65536 bytes",
          session(lambda n: parse(f"{SELECT} WHERE $1 = ''") + bind("", "x" * n) + EXECUTE + SYNC)),
    Limit("gateway: parameters, 1,024", [1024], [1025, 60_000], "54000 .*1024 parameters",
          session(lambda n: parse(f"{SELECT} WHERE a = ${n}") + SYNC)),
    Limit("gateway: prepared statements, 1,024", [1024], [1025], "54000 .*1024 prepared",
          session(lambda n: b"".join(parse(SELECT, f"s{i}") for i in range(n)) + SYNC)),
    Limit("gateway: portals, 16", [16], [17], "54000 .*16 portals",
          session(lambda n: parse(SELECT) + b"".join(bind(f"p{i}") for i in range(n)) + SYNC)),
    Limit("gateway: silence before a client is in, 10 seconds", [8], [13], "cut off",
          gateway.silence, MINUTE, waits=True),
    Limit("gateway: a client that takes no bytes, 60 seconds", [55], [70], "cut off",
          gateway.slow_reader, MINUTE, waits=True),
]
# fmt: on
