"""The ring, the sample clock and the buffer, on a clock that the tests turn."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt.arrays.files import load_array
from srccount_rt.capture import live_buffer as buffer_module
from srccount_rt.capture.clock import SampleClock
from srccount_rt.capture.live_buffer import MOST_BACKLOG_S, LiveBuffer, ReferencedBuffer
from srccount_rt.capture.ring import Ring

RATE_HZ, BLOCK = 16000, 160
TRIANGLE = load_array()


def numbered(start, stop, channels=3):
    """Each frame holds its own number."""
    return np.arange(start, stop, dtype=np.float32)[:, None].repeat(channels, axis=1)


@pytest.fixture
def now(monkeypatch):
    moment = SimpleNamespace(s=100.0)
    monkeypatch.setattr(buffer_module, "time", SimpleNamespace(monotonic=lambda: moment.s))
    return moment


@given(st.integers(1, 40), st.lists(st.tuples(st.integers(0, 100), st.integers(-3, 60), st.integers(0, 60))))
def test_a_ring_gives_exactly_the_frames_asked_for_or_nothing(size, moves):
    ring = Ring(size, 3)
    for frames, age, length in moves:
        ring.write(numbered(ring.written, ring.written + frames))
        start = ring.written - age
        samples = ring.read(start, start + length)
        if start >= 0 and length <= age <= size:
            assert np.array_equal(samples, numbered(start, start + length))
        else:
            assert samples is None


@given(st.integers(0, 12))
def test_frames_overwritten_in_the_middle_of_a_read_are_never_returned(frames_meanwhile):
    ring = Ring(10, 3)
    ring.write(numbered(0, 14))

    class Interrupting(int):
        def __mod__(self, size):  # the reader has checked its range and is about to copy
            ring.write(numbered(14, 14 + frames_meanwhile))
            return int(self) % size

    samples = ring.read(Interrupting(8), 14)
    assert samples is None if frames_meanwhile > 4 else np.array_equal(samples, numbered(8, 14))


def arrivals(seconds, seed, drift=0.0):
    """(frames so far, arrival time) of each block, up to 15 ms late."""
    frames = np.arange(1, round(seconds * RATE_HZ / BLOCK) + 1) * BLOCK
    late_s = np.random.default_rng(seed).uniform(0, 0.015, len(frames))
    return frames, np.maximum.accumulate(100 + frames / RATE_HZ * (1 + drift) + late_s)


def clock_after(frames, times_s, overflow_at=None):
    clock = SampleClock(RATE_HZ)
    for index, (count, time_s) in enumerate(zip(frames.tolist(), times_s.tolist(), strict=True)):
        clock.note(count, time_s, index == overflow_at)
    return clock


@given(st.integers(0, 99), st.floats(-0.002, 0.002))
def test_the_clock_follows_drift_and_ignores_jitter(seed, drift):
    frames, times_s = arrivals(30, seed, drift)
    clock = clock_after(frames, times_s)
    assert clock.lost_frames == 0
    assert clock.time_of(frames[-1]) == pytest.approx(100 + 30 * (1 + drift), abs=0.006)


@given(st.integers(0, 99), st.floats(0, 5), st.floats(1.3, 1000))
def test_a_backlog_is_not_taken_for_a_loss(seed, stall_s, drain_speed):
    frames, times_s = arrivals(30, seed)
    held = times_s > 102
    times_s[held] = np.maximum(times_s[held], 102 + stall_s + (times_s[held] - 102) / drain_speed)
    clock = clock_after(frames, times_s)
    assert clock.lost_frames == 0
    assert clock.time_of(frames[-1]) == pytest.approx(130, abs=0.006)


@given(st.integers(0, 99), st.floats(0.12, 100), st.booleans())
def test_lost_audio_is_measured_whether_or_not_the_driver_tells(seed, gap_s, driver_tells):
    frames, times_s = arrivals(5, seed)
    times_s[200:] += gap_s
    clock = clock_after(frames, times_s, 200 if driver_tells else None)
    assert clock.lost_frames / RATE_HZ == pytest.approx(gap_s, abs=0.02)
    assert clock.time_of(frames[-1]) == pytest.approx(105 + gap_s, abs=0.006)


def test_the_smallest_overflow_is_counted():
    assert clock_after(*arrivals(2, 0), overflow_at=100).lost_frames > 0


@pytest.mark.parametrize("seed", range(10))
def test_every_frame_is_read_once_or_counted_as_lost_and_none_is_stale(now, seed):
    buffer, accounted, lost = LiveBuffer(TRIANGLE, RATE_HZ, 3), 0, 0
    for blocks in [*np.random.default_rng(seed).integers(1, 400, 10), 250]:
        for _ in range(blocks):
            now.s += BLOCK / RATE_HZ
            buffer.write(numbered(buffer.ring.written, buffer.ring.written + BLOCK))
        chunk = buffer.read()
        assert np.array_equal(chunk.samples, numbered(accounted + chunk.lost_frames, buffer.ring.written))
        assert len(chunk.samples) <= MOST_BACKLOG_S * RATE_HZ
        assert not chunk.lost_frames or blocks * BLOCK >= MOST_BACKLOG_S * RATE_HZ
        assert chunk.lost_frames % (RATE_HZ // 10) == 0  # or steps would end in the middle of blocks, and be late
        assert chunk.end_s == pytest.approx(now.s)
        accounted, lost = buffer.ring.written, lost + chunk.lost_frames
        assert buffer.read() is None
    assert lost


@pytest.mark.parametrize("lump_blocks", [1, 4])
def test_a_reference_joins_at_the_moment_of_its_capture_and_is_silent_while_absent(now, lump_blocks):
    buffer, reference, chunks = ReferencedBuffer(TRIANGLE, RATE_HZ, 3), LiveBuffer(TRIANGLE, RATE_HZ, 2), []
    for block in range(1, 301):
        now.s += BLOCK / RATE_HZ
        buffer.write(numbered((block - 1) * BLOCK, block * BLOCK))
        if block > 100 and block % lump_blocks == 0:
            buffer.reference = reference
            reference.write(numbered((block - lump_blocks) * BLOCK, block * BLOCK, 2))
        chunks.append(buffer.read())
    samples = np.concatenate([chunk.samples for chunk in chunks if chunk])
    assert np.array_equal(samples[:, :3], numbered(0, 300 * BLOCK))
    assert not samples[: 100 * BLOCK, 3].any()
    assert np.array_equal(samples[110 * BLOCK :, 3], samples[110 * BLOCK :, 0])
    assert (buffer.array.channels, buffer.array.playback_channels) == ((0, 1, 2), (3,))
