"""The one place where a message gets its room, run, number and time."""

import itertools
import os
from typing import NamedTuple

from srccount_rt import __version__
from srccount_rt.config import Config
from srccount_rt.messages import ArrayPlace, Estimate, Problem, Source, State, Status


class Count(NamedTuple):
    """What an estimate says."""

    stream_time: float
    window_s: float = 0.0
    sources: tuple[Source, ...] | None = None  # None if nobody can tell
    far_end: bool | None = None


class Condition(NamedTuple):
    """What a status says. The names are the status's own."""

    state: State
    problems: tuple[Problem, ...] = ()
    dropped_frames: int = 0
    array: ArrayPlace | None = None
    arrays: tuple[ArrayPlace, ...] = ()
    device: str | None = None
    channel_levels_db: tuple[float | None, ...] | None = None
    playback_channels: tuple[int, ...] = ()
    sending_audio: bool = False


class Stamper:
    """Makes the messages of one run. `time` is when the newest audio behind a message was captured, in Unix seconds."""

    def __init__(self, config: Config) -> None:
        self.room, self.run_id = config.room, os.urandom(8).hex()
        self._sectors, self._areas = config.sectors, config.areas
        self._estimate_seq, self._status_seq = itertools.count(), -1

    def estimate(self, count: Count, time: float) -> Estimate:
        return Estimate(
            room=self.room,
            run_id=self.run_id,
            seq=next(self._estimate_seq),
            time=time,
            stream_time=count.stream_time,
            window_s=count.window_s,
            count=None if count.sources is None else len(count.sources),
            sources=count.sources or (),
            far_end=count.far_end,
        )

    def status(self, condition: Condition, time: float, *, is_new: bool = True) -> Status:
        """Unless `is_new`, it has the number of the last one."""
        self._status_seq += is_new
        return Status(
            room=self.room,
            run_id=self.run_id,
            seq=max(self._status_seq, 0),
            time=time,
            zones=self._sectors,
            areas=self._areas,
            version=__version__,
            **condition._asdict(),
        )
