"""Arrays and damaged audio for the tests of health, `check` and `calibrate`."""

import numpy as np
from click.testing import CliRunner
from scipy.signal import resample_poly

from srccount_rt import Pipeline, cli
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.simulation.scene import Scene, Talker, render


def ring(mics, radius_m):
    angles = 2 * np.pi * np.arange(mics) / mics
    return Array(name=f"ring{mics}", positions_m=radius_m * np.stack([np.cos(angles), np.sin(angles)], axis=1))


TRIANGLE, TINY, WIDE = load_array("triangle"), ring(4, 0.005), ring(4, 0.5)
LINE = Array(name="line", positions_m=[[-0.075, 0], [-0.025, 0], [0.025, 0], [0.075, 0]])


def talk(array, azimuth_deg=60, seconds=8, rate_hz=16000, rt60_s=0.3, floor_db=-65, seed=0, **talker):
    """One talker in a room, after a second of its noise."""
    talkers = (Talker(azimuth_deg, ((1, seconds),), **talker),)
    return render(Scene(seconds, talkers, rt60_s=rt60_s, floor_db=floor_db, seed=seed), array, rate_hz)


def in_turn(array, azimuths_deg, turn_s, **talker):
    talkers = (Talker(at, ((turn_s * n, turn_s * (n + 1)),), **talker) for n, at in enumerate(azimuths_deg))
    return render(Scene(turn_s * len(azimuths_deg), tuple(talkers), rt60_s=0.3), array)


def hiss(shape, level=0.2):
    return np.clip(level * np.random.default_rng(1).standard_normal(shape), -1, 1)


def as_16_bit(samples):
    return np.round(samples * 32768).astype(np.int16)


def too_loud(samples):
    """Amplified until 5% of the samples exceed full scale."""
    return samples / np.percentile(np.abs(samples[:, samples.any(axis=0)]), 95)


def wrapped(samples):
    return (too_loud(samples) + 1) % 2 - 1


def delayed(samples, delays_us, rate_hz=16000):
    turns = np.outer(np.fft.rfftfreq(len(samples), 1 / rate_hz), 1e-6 * np.array(delays_us))
    return np.fft.irfft(np.fft.rfft(samples, axis=0) * np.exp(-2j * np.pi * turns), len(samples), axis=0)


def drifted(samples, errors_ppm):
    """As recorded by a separate clock for each channel."""
    frames, fine = np.arange(len(samples)), resample_poly(samples, 8, 1)
    places = 8 * np.outer(1 + 1e-6 * np.array(errors_ppm), frames)
    return np.stack(
        [np.interp(own, np.arange(len(fine)), signal) for own, signal in zip(places, fine.T, strict=True)], 1
    )


def listen(array, samples, rate_hz=16000):
    """The statuses and the estimates."""
    messages = Pipeline(array, rate_hz=rate_hz).push(samples)
    return [[message for message in messages if message.type == kind] for kind in ("status", "estimate")]


def story(statuses):
    return [(status.state, *(problem.code for problem in status.problems)) for status in statuses]


def invoke(*arguments):
    """A command in this process, which saves a second at each call. Its errors are raised."""
    return CliRunner().invoke(cli.srccount, list(map(str, arguments)), catch_exceptions=False)
