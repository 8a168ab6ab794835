"""DuckDB as a peer. It prints the seconds that a job took, and then any rows as CSV.

`load FILE INPUT` makes the table `trades`, and `make FILE SQL` runs statements. `open FILE SQL`
times opening the file and one answer, and `warm FILE SQL` the median of later answers.
Starting Python and importing are never counted.
"""

import csv
import statistics
import sys
import time

import duckdb

WARM_ROUNDS = 11


def main(job: str, file: str, argument: str) -> None:
    start = time.perf_counter()
    database = duckdb.connect(file, read_only=job in ("open", "warm"))
    if job == "load":
        database.execute(f"CREATE TABLE trades AS FROM '{argument}'")
        database.close()
        print(time.perf_counter() - start)
        return
    rows = database.execute(argument).fetchall()
    first, later = time.perf_counter() - start, []
    for _ in range(WARM_ROUNDS if job == "warm" else 0):
        start = time.perf_counter()
        database.execute(argument).fetchall()
        later.append(time.perf_counter() - start)
    print(statistics.median(later or [first]))
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
