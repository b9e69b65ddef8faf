"""Whatever values the samples take, the messages stay valid, and the count comes back with the sound."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from srccount_rt import Pipeline
from srccount_rt.arrays.files import load_array
from srccount_rt.messages import decode, encode
from tests.faults import TRIANGLE
from tests.helpers import RING, near, one_talker

ARRAYS = st.sampled_from([TRIANGLE, RING, load_array("respeaker-usb-v2")])
MODES = st.sampled_from(["room", "paper"])
EXTREMES = st.sampled_from([np.nan, np.inf, -np.inf, 3e38, 1e-45, 1e-20, 0.0, 1.0, -1.0, 31.0])
VALUES = EXTREMES | st.floats(width=32) | st.floats(-1, 1, width=32)


@st.composite
def damage(draw):
    """A short pattern of any values, repeated over some channels for up to two seconds."""
    pattern = np.array(draw(st.lists(VALUES, min_size=1, max_size=40)), np.float32)
    start, frames = draw(st.integers(0, 32000)), draw(st.sampled_from([1, 100, 1600, 9000, 32000]))
    return start, np.resize(pattern, frames), draw(st.sets(st.integers(0, 5), min_size=1))


def assert_valid(messages):
    state = "starting"
    for message in messages:
        assert decode(encode(message)) == message  # readers drop NaN, and any value out of its range
        if message.type == "status":
            state = message.state
            assert (state == "ok") == (not message.problems)
        elif state == "no_signal":
            assert message.count is None


@settings(max_examples=12)
@given(ARRAYS, MODES, st.sampled_from([16000, 44100]), st.lists(damage(), min_size=1, max_size=3))
def test_damaged_speech(array, mode, rate_hz, damages):
    clean = one_talker(array, rate_hz=rate_hz)[2 * rate_hz :]
    damaged = clean[:64000].copy()
    for start, values, channels in damages:
        damaged[start : start + len(values), [channel % clean.shape[1] for channel in channels]] = values[:, None]
    pipeline = Pipeline(array, mode=mode, rate_hz=rate_hz)
    messages = pipeline.push(damaged) + pipeline.push(clean)
    assert_valid(messages)
    assert pipeline.status.state == "ok"
    assert messages[-1].sources and all(near(source.azimuth_deg, 60) for source in messages[-1].sources)


@settings(max_examples=30)
@given(MODES, st.sampled_from([8000, 16000, 48000]), st.sampled_from(["f4", "f8", "i2", "i4", "u1"]), st.data())
def test_any_samples_at_all(mode, rate_hz, dtype, data):
    pattern = data.draw(arrays(dtype, st.tuples(st.integers(1, 50), st.just(4))))
    pipeline = Pipeline(RING, mode=mode, rate_hz=rate_hz)
    assert_valid(pipeline.push(np.resize(pattern, (rate_hz, 4))) + pipeline.finish())


@settings(max_examples=8)
@given(MODES, st.floats(-45, 38))
def test_speech_at_any_scale(mode, exponent):
    with np.errstate(over="ignore", under="ignore"):
        samples = one_talker()[:64000] * np.float32(10.0**exponent)
    assert_valid(Pipeline(RING, mode=mode).push(samples))
