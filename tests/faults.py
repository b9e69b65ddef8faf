"""Arrays and damaged audio for the tests of health, `check` and `calibrate`."""

import numpy as np
from click.testing import CliRunner

from srccount_rt import cli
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


def invoke(*arguments):
    """A command in this process, which saves a second at each call. Its errors are raised."""
    return CliRunner().invoke(cli.srccount, list(map(str, arguments)), catch_exceptions=False)
