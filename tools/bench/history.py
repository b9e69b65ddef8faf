"""Time a day's report from a history of a year. The file is made if it isn't there, and takes about 2 GB.

python -m tools.bench.history year.db
"""

import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

import click

from srccount_rt.readers.meetings.history import History

MEETINGS_A_DAY, SEATS, TURNS_OF_A_SEAT = 4, 6, 20
TURN_S = 25


def make_year(path: Path, rooms: int) -> None:
    History(path, keep_days=400).close()
    midnight = datetime.combine(date.today(), datetime.min.time()).timestamp()
    length_s = SEATS * TURNS_OF_A_SEAT * TURN_S
    talk_s = TURNS_OF_A_SEAT * (TURN_S - 1.4)
    meetings = (
        (f"Room {room + 1}", start := midnight - day * 86_400 + (9 + 2 * slot) * 3600 + room, start + length_s)
        for day in range(365, 0, -1)
        for slot in range(MEETINGS_A_DAY)
        for room in range(rooms)
    )
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = OFF")  # only while it is filled
        database.executemany("INSERT INTO meetings VALUES (NULL, ?, ?, ?)", meetings)
        database.executescript(f"""
            CREATE TEMP TABLE chairs AS SELECT value AS n FROM json_each('{list(range(1, SEATS + 1))}');
            CREATE TEMP TABLE rounds AS SELECT value AS n FROM json_each('{list(range(TURNS_OF_A_SEAT))}');
            INSERT INTO seats SELECT id, n, '5f0c2a9e5f0c2a9e', n, {talk_s}, {TURNS_OF_A_SEAT},
                json_object('seat ' || n, {talk_s}), 55.5 * n, -30.5, 0.7 * n, 2.1, 1.2, 0.15
                FROM meetings CROSS JOIN chairs;
            INSERT INTO turns SELECT id, chairs.n, start + (rounds.n * {SEATS} + chairs.n - 1) * {TURN_S} + 0.5,
                start + (rounds.n * {SEATS} + chairs.n) * {TURN_S} - 0.9, 55.5 * chairs.n, 0.7 * chairs.n, 2.1
                FROM meetings CROSS JOIN chairs CROSS JOIN rounds;
            PRAGMA journal_mode = WAL;
        """)


def children_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@click.command(help=__doc__)
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--rooms", default=200)
def main(path: Path, rooms: int) -> None:
    if not path.exists():
        make_year(path, rooms)
    print(f"{path.stat().st_size / 1e9:.2f} GB")
    for name in ("table", "json", "csv", "html"):
        day = str(date.today() - timedelta(100))
        before_s, started = children_s(), time.monotonic()
        call = [sys.executable, "-m", "srccount_rt", "report", str(path), "--day", day, "--format", name]
        output = subprocess.run(call, check=True, capture_output=True).stdout
        elapsed_s = time.monotonic() - started
        print(f"{name}: {children_s() - before_s:.2f} s of processor, {elapsed_s:.2f} s in all, {len(output)} bytes")


if __name__ == "__main__":
    main()
