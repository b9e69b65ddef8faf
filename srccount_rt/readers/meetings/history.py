"""Meetings in an SQLite file. docs/meetings.md has the schema and the promises."""

import logging
import math
import os
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from srccount_rt._util.text import printable
from srccount_rt.errors import InputError
from srccount_rt.readers.meetings.meeting import Ended, Meeting, Seat
from srccount_rt.readers.meetings.place import Place

log = logging.getLogger(__name__)

VERSION = 1
APPLICATION_ID = int.from_bytes(b"srcc")
SQLITE_MAGIC = b"SQLite format 3\0"
KEEP_DAYS = 90.0
DAY_S = 86_400
MOST_UNSAVED_TURNS = 100_000  # while the file can't be written; past this the oldest are lost
RETRY_S = 2.0
PRUNE_EVERY_S = 600.0
MOST_PRUNED_AT_ONCE = 50  # meetings, so that a large backlog doesn't hold up the page

SCHEMA = """
CREATE TABLE settings (keep_days REAL NOT NULL);
CREATE TABLE meetings (
    id INTEGER PRIMARY KEY, room TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
    UNIQUE (room, start)
);
CREATE INDEX meetings_by_start ON meetings (start);
CREATE TABLE seats (
    meeting INTEGER NOT NULL REFERENCES meetings ON DELETE CASCADE, id INTEGER NOT NULL,
    run_id TEXT NOT NULL, talker_id INTEGER NOT NULL, talk_s REAL NOT NULL, turns INTEGER NOT NULL,
    zones TEXT NOT NULL, azimuth_deg REAL NOT NULL, elevation_deg REAL,
    x_m REAL, y_m REAL, z_m REAL, position_spread_m REAL,
    PRIMARY KEY (meeting, id)
) WITHOUT ROWID;
CREATE TABLE turns (
    meeting INTEGER NOT NULL REFERENCES meetings ON DELETE CASCADE, seat INTEGER NOT NULL,
    start REAL NOT NULL, end REAL NOT NULL, azimuth_deg REAL NOT NULL, x_m REAL, y_m REAL,
    PRIMARY KEY (meeting, seat, start)
) WITHOUT ROWID;
"""


class Query(NamedTuple):
    """The meetings that began in a span of Unix time. No `rooms` is all of them."""

    rooms: Sequence[str] = ()
    since: float = -math.inf
    until: float = math.inf
    with_turns: bool = False


def is_database(path: Path) -> bool:
    """Only a regular file is looked into, since reading a pipe would use it up."""
    return path.is_file() and _header(path).startswith(SQLITE_MAGIC)


def read_meetings(path: Path, query: Query) -> list[Meeting]:
    """Newest first. A process that has the history open uses `History.meetings` instead."""
    with _explained(path):
        _check_header(path)
    return _read(path, query)


def _read(path: Path, query: Query, most: int = -1) -> list[Meeting]:
    # SQLite needs a file beside this one to read it, unless it is told that nobody is writing.
    is_archived = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
    with _explained(path), closing(_connect(path, "immutable=1" if is_archived else "mode=rw")) as database:
        database.execute("BEGIN")  # all from one moment, though a server is writing
        in_rooms = f"AND room IN ({','.join('?' * len(query.rooms))})" * bool(query.rooms)
        select = f"SELECT * FROM meetings WHERE start >= ? AND start < ? {in_rooms} ORDER BY start DESC LIMIT ?"
        return [
            Meeting(room, start, end, {seat.id: seat for seat in _seats(database, key, query.with_turns)})
            for key, room, start, end in database.execute(select, (query.since, query.until, *query.rooms, most))
        ]


def _seats(database: sqlite3.Connection, meeting: int, with_turns: bool) -> Iterator[Seat]:
    for row in database.execute("SELECT * FROM seats WHERE meeting = ?", (meeting,)):
        number, run_id, talker_id, talk_s, turns, zones, azimuth_deg, elevation_deg, x_m, y_m, z_m, spread_m = row[1:]
        position_m = None if x_m is None else (x_m, y_m, z_m)
        known_s = (talk_s * (figure is not None) for figure in (azimuth_deg, elevation_deg, position_m))
        place = Place(azimuth_deg, elevation_deg, position_m, spread_m, *known_s)
        seat = Seat(number, run_id, talker_id, place, talk_s, turns, msgspec.json.decode(zones, type=dict[str, float]))
        if with_turns:
            query = "SELECT start, end, azimuth_deg, x_m, y_m FROM turns WHERE meeting = ? AND seat = ?"
            seat.spoken = database.execute(query, (meeting, number)).fetchall()
        yield seat


class History:
    """Writes a history, from one thread at a time. Unless `keep_days` is given, the file's own setting stands."""

    def __init__(self, path: Path, keep_days: float | None = None) -> None:
        self.path = path
        self.fault: str | None = None  # why the last write failed
        self._unsaved: deque[Ended] = deque(maxlen=MOST_UNSAVED_TURNS)
        self._retry_at = self._prune_at = 0.0
        with _explained(path):
            if not path.exists():
                path.touch(0o600)  # who spoke when is not for every user of the machine
            if path.stat().st_size or not path.is_file():
                _check_header(path)
            self._database = database = _connect(path, "mode=rw")
            if not path.stat().st_size:  # before WAL mode, so that the file's own header says what it is
                marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}"
                database.executescript(f"BEGIN; {SCHEMA} {marks}; INSERT INTO settings VALUES ({KEEP_DAYS}); COMMIT")
            for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "secure_delete = ON"):
                database.execute(f"PRAGMA {pragma}")
            with database:
                database.execute("UPDATE settings SET keep_days = coalesce(?, keep_days)", (keep_days,))
            self.keep_days: float = database.execute("SELECT keep_days FROM settings").fetchone()[0]
            database.execute("PRAGMA busy_timeout = 50")  # the page waits while we do

    def save(self, turns: Iterable[Ended]) -> None:
        """Commit these turns, and delete what has expired. What can't be written now is tried again later."""
        self._unsaved += turns
        now = time.monotonic()
        if now < self._retry_at or not (self._unsaved or now >= self._prune_at):
            return
        try:
            with self._database:
                for ended in self._unsaved:
                    self._write(ended)
            self._unsaved.clear()
            if now >= self._prune_at and self._prune():
                self._prune_at = now + PRUNE_EVERY_S
            self.fault = None
        except sqlite3.Error as error:
            if self.fault != str(error):
                log.warning("Can't write %s: %s. Keeping turns in memory, and retrying.", printable(self.path), error)
            self.fault, self._retry_at = str(error), now + RETRY_S

    def meetings(self, query: Query, most: int = -1) -> list[Meeting]:
        """Newest first. Any thread may call this."""
        return _read(self.path, query, most)

    def close(self) -> None:
        self._retry_at = 0.0
        self.save(())
        self._database.close()

    def _write(self, ended: Ended) -> None:
        (meeting, seat, spoken), execute = ended, self._database.execute
        execute(
            "INSERT INTO meetings VALUES (NULL, ?, ?, ?) ON CONFLICT (room, start) DO UPDATE SET end = excluded.end",
            (meeting.room, meeting.start, meeting.end),
        )
        (key,) = execute(
            "SELECT id FROM meetings WHERE room = ? AND start = ?", (meeting.room, meeting.start)
        ).fetchone()
        place, zones = seat.place, msgspec.json.encode(seat.zones).decode()
        where = (place.azimuth_deg, place.elevation_deg, *(place.position_m or [None] * 3), place.position_spread_m)
        row = (key, seat.id, seat.run_id, seat.talker_id, seat.talk_s, seat.turns, zones, *where)
        execute(f"REPLACE INTO seats VALUES ({','.join('?' * len(row))})", row)
        execute("REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)", (key, seat.id, *spoken))

    def _prune(self) -> bool:
        """Whether that was all."""
        expired = f"SELECT id FROM meetings WHERE start < :cutoff AND end < :cutoff LIMIT {MOST_PRUNED_AT_ONCE}"
        cutoff = {"cutoff": time.time() - self.keep_days * DAY_S}
        with self._database:
            deleted = self._database.execute(f"DELETE FROM meetings WHERE id IN ({expired})", cutoff).rowcount
        if deleted < MOST_PRUNED_AT_ONCE:
            self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or copies would linger in the write-ahead log
        return deleted < MOST_PRUNED_AT_ONCE


def _connect(path: Path, access: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?{access}", uri=True, check_same_thread=False)


def _header(path: Path) -> bytes:
    """Only before SQLite has the file open: closing it here would drop the whole process's locks on it."""
    with path.open("rb") as file:
        return file.read(100)


def _check_header(path: Path) -> None:
    """Read as bytes, since SQLite may write to a file that it merely opens: https://sqlite.org/fileformat.html"""
    header = _header(path) if path.is_file() else b""
    if not header.startswith(SQLITE_MAGIC) or int.from_bytes(header[68:72]) != APPLICATION_ID:
        raise InputError(f"{printable(path)} is not a srccount history, and was left as it is. Name another file.")
    if (version := int.from_bytes(header[60:64])) != VERSION:
        raise InputError(
            f"{printable(path)} is a history of version {version}, and this srccount knows version {VERSION}. "
            "It was left as it is. Use a newer srccount."
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, msgspec.DecodeError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{printable(path)}: {cause}. Check the history's path, permissions and disk.") from None
