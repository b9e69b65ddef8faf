"""Blocks of audio in, messages out. One pipeline serves the live device, files and Python. See docs/python.md."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.config import Config, Zone
from srccount_rt.errors import InputError
from srccount_rt.first_start import bursts_for, compile_side_by_side
from srccount_rt.frontend.chain import Frames, Frontend
from srccount_rt.frontend.grid import RATE_HZ, STEP_S, WINDOW_STEPS
from srccount_rt.frontend.intake import Intake, Step, as_float32, checked_rate
from srccount_rt.messages import Estimate, Message, Source, Status
from srccount_rt.paper.counter import PaperCounter
from srccount_rt.stamping import Condition, Count, Stamper
from srccount_rt.track.counter import Counter, Tracking
from srccount_rt.track.room import RoomCounter
from srccount_rt.track.room_frame import in_room
from srccount_rt.track.zones import with_zones

LEAST_STEP_S = 0.001
LONG_GAP_S = 1.0  # across a shorter loss the window is kept

_COUNTERS: dict[str, Callable[[Array, int, int], Counter]] = {"room": RoomCounter, "paper": PaperCounter}


class StepResult(NamedTuple):
    """All that is known after a tenth of a second. Messages are made from it. Its arrays last until the next step."""

    frames: Frames
    tracking: Tracking  # in the array's frame, and with whoever is in an ignored zone
    counted: Count  # in the room's frame


class Stages:
    """The signal path: blocks of samples in, a result for each step out. Its time is a count of samples."""

    def __init__(
        self,
        array: Array,
        rate_hz: int,
        channels: int,
        config: Config,
        *,
        seed: int = 0,
        first_id: int = 1,
        counter: Counter | None = None,
    ) -> None:
        self.array, self.rate_hz, self.channels = array, checked_rate(rate_hz), channels
        self.frames = 0  # pushed or skipped
        self._sectors, self._areas = config.sectors, config.areas
        if self._areas and not array.tells_positions:
            raise InputError(
                f'the zone "{printable(self._areas[0].name)}" is an `area`, but this array gives no positions.\n'
                'Use `from_deg` and `to_deg`, or an array file with `at` and `mount = "ceiling"`.'
            )
        self._intake, self._frontend = Intake(self.rate_hz, channels), Frontend(array, channels, self.rate_hz)
        self._counter = counter or _COUNTERS[config.mode](array, seed, first_id)
        self._usable: np.ndarray | None = None
        self._window_steps = 0

    @property
    def missing(self) -> int:
        """How many frames the next step still needs."""
        return self._intake.missing

    def push(self, samples: np.ndarray) -> Iterator[StepResult]:
        """The steps that float32 (frames, channels) completes."""
        end = self.frames + len(samples)
        step_end = self.frames + self.missing
        for step in self._intake.steps(samples):
            self.frames, step_end = step_end, step_end + self.missing
            try:
                result = self._step(step)
            except SystemError as error:
                raise _unwrapped(error) from None
            yield result
        self.frames = end

    def skip(self, frames: int) -> bool:
        """Note that audio was lost. True if that has emptied the window."""
        self.frames += frames
        if is_long := frames >= LONG_GAP_S * self.rate_hz:
            self._forget()
            self._frontend.note_splice()
        return is_long

    def condition(self, frames: Frames | None, dropped_frames: int) -> Condition:
        """What a status says after these frames, or before any."""
        if frames is None:
            return Condition("starting", (), dropped_frames, self.array.place)
        return Condition(
            frames.state,
            frames.problems,
            dropped_frames,
            self.array.place,
            channel_levels_db=frames.channel_levels_db,
            playback_channels=frames.playback_channels,
        )

    def _step(self, step: Step) -> StepResult:
        frames = self._frontend.step(step)
        if frames.usable is not self._usable:
            if self._usable is not None or not frames.usable.all():
                self._counter.use_microphones(frames.usable)
            self._usable = frames.usable
        sources: tuple[Source, ...] | None = None
        if frames.state == "no_signal":
            self._forget()
            tracking = Tracking()
        else:
            self._window_steps = min(self._window_steps + 1, WINDOW_STEPS)
            # The window ages in a step that wasn't heard, but that step is no proof of an empty room.
            heard = (frames.spectra, frames.audible) if frames.heard else (np.zeros_like(frames.spectra), None)
            tracking = self._counter.step(*heard)
            if frames.heard or tracking.sources:
                sources = in_room(tracking.sources, self.array)
                sources = with_zones(sources, self._sectors, self._areas) if self._sectors or self._areas else sources
        count = Count(self.frames / self.rate_hz, self._window_steps / round(1 / STEP_S), sources, frames.far_end)
        return StepResult(frames, tracking, count)

    def _forget(self) -> None:
        if self._window_steps:
            self._counter.forget()
        self._window_steps = 0


def _unwrapped(error: SystemError) -> BaseException:
    """Ctrl-C while numba hands back a tuple of arrays comes out wrapped in one SystemError for each of them."""
    cause: BaseException | None = error
    while isinstance(cause, SystemError):
        cause = cause.__cause__
    return cause if isinstance(cause, KeyboardInterrupt) else error


class Pipeline:
    """Counts the talkers in a stream of audio.

    The results don't depend on how the stream is cut into blocks, use no later audio, and repeat for a `seed`.
    There is no clock: a message's `time` is `start_time` plus the seconds of audio so far.
    Talkers are counted every 0.1 s; an estimate, due every `step_s`, gives the newest count.
    Without `channels`, the first block says how many there are. A `counter` takes the place of the mode's.
    """

    def __init__(
        self,
        array: Array | str | Path = "triangle",
        *,
        rate_hz: int = RATE_HZ,
        channels: int | None = None,
        mode: str = "room",
        step_s: float = STEP_S,
        zones: Sequence[Zone] = (),
        room: str = "room",
        start_time: float = 0.0,
        seed: int = 0,
        counter: Counter | None = None,
    ) -> None:
        self._config, self._seed = Config(room=room, mode=mode, zones=tuple(zones)), seed  # which checks them
        if not LEAST_STEP_S <= step_s < math.inf:
            raise InputError(f"the step is {step_s} s. Give {LEAST_STEP_S} s or more.")
        self.array, self.rate_hz = load_array(array), checked_rate(rate_hz)
        self._counter = counter
        self._stamper, self._start_time = Stamper(self._config), start_time
        self._step_frames = min(step_s, 1e9) * self.rate_hz
        self._dropped_frames, self._estimates, self._last_estimate_frame = 0, 0, -1
        self._frames: Frames | None = None
        self._count = Count(0.0)
        self._observers: list[Callable[[StepResult], object]] = []
        self._channels_are_known = channels is not None
        self._stages = self._open(self.array.channels_needed if channels is None else channels)
        self._schedule()

    @property
    def stream_time(self) -> float:
        """Seconds of audio so far, with what was skipped."""
        return self._stages.frames / self.rate_hz

    @property
    def status(self) -> Status:
        """The state now. Its `seq` is that of the last status that `push` returned."""
        return self._status(is_new=False)

    def attach(self, observer: Callable[[StepResult], object]) -> None:
        """Call `observer` with the result of each step from now on."""
        self._observers.append(observer)

    def push(self, samples: np.ndarray) -> list[Message]:
        """Take in (frames, channels) of floats or PCM integers. Returns the estimates due, and each new status."""
        samples = as_float32(samples)
        if samples.shape[1] != self._stages.channels:
            self._take_channels(samples.shape[1])
        self._channels_are_known = True
        messages: list[Message] = []
        while len(samples):
            frames = self._estimate_due - self._stages.frames
            for result in self._stages.push(samples[:frames]):
                before, self._frames, self._count = self._frames, result.frames, result.counted
                if not before or (before.state, before.problems) != (result.frames.state, result.frames.problems):
                    messages.append(self._status(is_new=True))
                for observer in self._observers:
                    observer(result)
            samples = samples[frames:]
            if self._stages.frames == self._estimate_due:
                messages.append(self._estimate())
                self._schedule()
        return messages

    def finish(self) -> list[Message]:
        """The estimate at the end of the audio, unless `push` has just given it."""
        return [] if self._last_estimate_frame == self._stages.frames else [self._estimate()]

    def skip(self, frames: int) -> None:
        """Note that audio was lost. `stream_time` moves on and ids stay; a second or more empties the window."""
        if frames < 0:
            raise InputError(f"can't skip {frames} frames. Give 0 or more.")
        self._dropped_frames += frames
        self._estimate_due += frames
        if self._stages.skip(frames):
            self._count = Count(self.stream_time)

    def _open(self, channels: int) -> Stages:
        return Stages(self.array, self.rate_hz, channels, self._config, seed=self._seed, counter=self._counter)

    def _take_channels(self, channels: int) -> None:
        if self._channels_are_known:
            known = self._stages.channels
            raise InputError(f"this block has {channels} channels, not {known}. Give (frames, channels).")
        self._stages = self._open(channels)
        self._stages.skip(self._dropped_frames)

    def _schedule(self) -> None:
        """Estimates go by the audio that was heard, so that after a loss they still fall on the ends of steps."""
        heard_frames = (self._estimates + 1) * self._step_frames
        self._estimate_due = self._dropped_frames + math.ceil(heard_frames - 1e-3)  # 0.1 isn't exact in binary

    def _status(self, is_new: bool) -> Status:
        condition = self._stages.condition(self._frames, self._dropped_frames)
        return self._stamper.status(condition, self._start_time + self.stream_time, is_new=is_new)

    def _estimate(self) -> Estimate:
        self._estimates, self._last_estimate_frame = self._estimates + 1, self._stages.frames
        count, stream_time = self._count, self.stream_time
        if count.stream_time != stream_time:  # between steps, the newest count stands
            count = count._replace(stream_time=stream_time)
        return self._stamper.estimate(count, self._start_time + stream_time)


def warm_up(mode: str = "room", array: Array | str | Path = "triangle", rate_hz: int = RATE_HZ) -> None:
    """Compile or load the loops that such a pipeline runs, so that live audio never waits for them."""
    array = load_array(array)
    compile_side_by_side(mode, array)
    Pipeline(array, mode=mode, rate_hz=rate_hz).push(bursts_for(array, rate_hz))
