"""From STFT frames to the patches worth a vote, each with a direction and features. Training uses this code too."""

from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from srccount_rt._util.feature_table import rescale
from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp, log
from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S, Array
from srccount_rt.frontend.grid import MOST_STEP_FRAMES
from srccount_rt.localize import directions as where
from srccount_rt.localize import spectrum as what
from srccount_rt.localize.features import FEATURE, FEATURES, SCALINGS
from srccount_rt.localize.spectrum import HISTORY_FRAMES, SETTLING_FRAMES, measure_frames, spectrum_memory
from srccount_rt.localize.steering import BAND_BINS, BAND_HZ, BANDS, FIRST_BIN, steering_for
from srccount_rt.localize.weights import Floats

MOST_PATCHES = MOST_STEP_FRAMES * BANDS
LEAST_OVER_FLOOR = 0.8  # 3.5 dB
MOST_UNDER_PEAK = 0.9  # 4 dB
SILENT_POWER = 1e-18

# The rows of the memory of levels, all natural logarithms of power: a ring of HISTORY_FRAMES, then these.
FLOOR, RECENT_PEAK, WHOLE = range(HISTORY_FRAMES, HISTORY_FRAMES + 3)
LOUDEST = HISTORY_FRAMES  # the place of the long-term peak in the WHOLE row, after a ring of whole-frame levels


class Patches(NamedTuple):
    """The patches of one step. A patch is BAND_BINS bins of one frame, from bin FIRST_BIN + BAND_BINS * band."""

    features: Floats  # (patch, FEATURES)
    direction: Floats  # (patch, 3): by equation 2. Its length exceeds 1 where the delays are longer than any wave's
    frame_band: NDArray[np.int32]  # (patch, 2)
    power: Floats  # (patch,): over the noise floor, summed over the patch's bins
    heard_power: float  # the same for a whole frame, with every patch, averaged over the step


class Memory(NamedTuple):
    """What carries over from step to step."""

    age: NDArray[np.int64]  # (1,): frames heard so far
    levels: Floats  # (row, band)
    places: Floats  # (HISTORY_FRAMES, [x, y, pitch], band): a ring
    table: Floats  # (FEATURES, band): the newest frame's features, as measured


class PatchExtractor:
    """Streams patches for one set of microphones."""

    def __init__(self, array: Array, usable: NDArray[np.bool_]) -> None:
        self.steering = steering = steering_for(array, usable)
        self.spectrum_memory = spectrum_memory(len(steering.microphones))
        table = np.zeros((FEATURES, BANDS), float32)
        table[FEATURE.frequency] = BAND_HZ / 2000
        table[FEATURE.aperture_wavelengths] = BAND_HZ * steering.aperture_m / SPEED_OF_SOUND_M_S
        table[FEATURE.microphones] = min(len(steering.microphones), 8) / 4
        table[FEATURE.is_line] = steering.is_line
        levels, places = np.zeros((WHOLE + 1, BANDS), float32), np.zeros((HISTORY_FRAMES, 3, BANDS), float32)
        self.memory = Memory(np.zeros(1, np.int64), levels, places, table)
        self._all_audible = np.empty((0, 0), float32)

    def extract(self, spectra: NDArray[np.complex64], audible: Floats | None = None) -> Patches:
        """The patches of one step's `spectra` (frame, microphone, bin).

        Patches that `audible` (frame, bin) marks with zeros are left out.
        """
        coherence, freq_scale, measures = measure_frames(
            spectra, self.memory.age[0], self.steering, self.spectrum_memory
        )
        found = where.find_directions(coherence, freq_scale, self.steering)
        patches = Patches(*_select(measures, found, self._all_audible if audible is None else audible, self.memory))
        rescale(patches.features, SCALINGS)
        return patches


@compiled
def _select(measures: Floats, found: Floats, audible: Floats, memory: Memory) -> tuple:
    """The fields of `Patches`, with the features as measured."""
    frames, count, levels = len(measures), 0, memory.levels
    features, direction = np.empty((MOST_PATCHES, FEATURES), float32), np.empty((MOST_PATCHES, 3), float32)
    frame_band, power = np.empty((MOST_PATCHES, 2), np.int32), np.empty(MOST_PATCHES, float32)
    excess, heard_power = np.empty(BANDS, float32), 0.0
    for frame in range(frames):
        age = memory.age[0]
        memory.age[0] += 1
        if not _follow_levels(measures[frame, what.POWER], age, levels, memory.table, excess):
            continue
        _describe_sound(measures[frame], memory.places[(age + HISTORY_FRAMES - 1) % HISTORY_FRAMES, 2], memory.table)
        _describe_place(found[frame], measures[frame, what.PITCH], age, memory.places, memory.table)
        for band in range(BANDS):
            if len(audible) and _is_masked(audible[frame], band):
                continue
            heard_power += excess[band] / frames
            # Most patches are the room's steady noise, or reverberation: they would cost time and say nothing.
            least = max(levels[FLOOR, band] + LEAST_OVER_FLOOR, levels[RECENT_PEAK, band] - MOST_UNDER_PEAK)
            if levels[age % HISTORY_FRAMES, band] > least and age >= SETTLING_FRAMES:
                for feature in range(FEATURES):
                    features[count, feature] = memory.table[feature, band]
                for axis in range(3):
                    direction[count, axis] = found[frame, axis, band]
                frame_band[count, 0], frame_band[count, 1], power[count] = frame, band, excess[band]
                count += 1
    return features[:count], direction[:count], frame_band[:count], power[:count], heard_power


@compiled
def _is_masked(audible: Floats, band: int) -> bool:
    total = 0.0
    for k in range(BAND_BINS):
        total += audible[FIRST_BIN + BAND_BINS * band + k]
    return total < 0.75 * BAND_BINS


@compiled
def _follow(level: float32, target: float32, rise: float32, fall: float32) -> float32:
    return level + (target - level) * (rise if target > level else fall)


@compiled
def _follow_levels(power: Floats, age: int, levels: Floats, table: Floats, excess: Floats) -> bool:
    """Each patch's level beside its past and its neighbours. False for digital silence."""
    total = float32(0)
    for band in range(BANDS):
        total += power[band]
    if total < SILENT_POWER:  # it says nothing about the room's noise, so the floor stays
        return False
    now, floor, peak, whole = levels[age % HISTORY_FRAMES], levels[FLOOR], levels[RECENT_PEAK], levels[WHOLE]
    settling = age < SETTLING_FRAMES or whole[LOUDEST] == 0  # or nothing but silence has come so far
    rise = float32(1 if settling else 0.004)
    fall = float32(1 if settling else 0.08)
    heard = float32(0)
    for band in range(BANDS):
        now[band] = log(power[band] + float32(1e-10) * total)
        floor[band] = _follow(floor[band], now[band], rise, fall)
        noise = exp(floor[band])
        excess[band] = power[band] - noise
        heard += max(excess[band], float32(0.02) * noise)  # so that a loud, steady tone doesn't set the scale
    frame_level = whole[age % HISTORY_FRAMES] = log(heard)
    if settling:
        whole[LOUDEST] = log(total)
        for row in range(HISTORY_FRAMES):
            whole[row] = frame_level
            for band in range(BANDS):
                levels[row, band] = peak[band] = now[band]
    whole[LOUDEST] = loudest = _follow(whole[LOUDEST], frame_level, float32(0.3), float32(0.003))
    back1, back2, back4 = (age + 4) % HISTORY_FRAMES, (age + 3) % HISTORY_FRAMES, (age + 1) % HISTORY_FRAMES
    for band in range(BANDS):
        peak[band] = _follow(peak[band], now[band], float32(0.5), float32(0.04))
        table[FEATURE.over_noise_floor, band] = now[band] - floor[band]
        table[FEATURE.over_loudest_frames, band] = now[band] - loudest
        table[FEATURE.over_recent_peak, band] = now[band] - peak[band]
    for band in range(BANDS):
        table[FEATURE.rise_in_1_frame, band] = now[band] - levels[back1, band]
        table[FEATURE.rise_in_2_frames, band] = now[band] - levels[back2, band]
        table[FEATURE.rise_in_4_frames, band] = now[band] - levels[back4, band]
        table[FEATURE.frame_rise_in_2_frames, band] = frame_level - whole[back2]
        table[FEATURE.frame_over_loudest_frames, band] = frame_level - loudest
    for band in range(BANDS):
        around = float32(0)
        for apart in range(1, 3):
            around += now[abs(band - apart)] + now[band + apart if band + apart < BANDS else band - apart]
        table[FEATURE.over_neighbouring_bands, band] = now[band] - around / float32(4)
    return True


@compiled
def _describe_sound(measures: Floats, earlier_pitch: Floats, table: Floats) -> None:
    """Whether the patch is one clean wave, and whether it is a voice."""
    for band in range(BANDS):
        table[FEATURE.freshness, band] = measures[what.FRESH, band]
        table[FEATURE.peakiness, band] = measures[what.PEAKINESS, band]
        table[FEATURE.level_variance, band] = measures[what.LEVEL_SPREAD, band]
        table[FEATURE.incoherence, band] = max(float32(1) - measures[what.COHERENCE, band], float32(3e-4))
    for band in range(BANDS):
        table[FEATURE.phase_steadiness, band] = measures[what.STEADINESS, band]
        table[FEATURE.centredness, band] = measures[what.CENTRED, band]
        table[FEATURE.lateness, band] = measures[what.LATE, band]
    for band in range(BANDS):
        table[FEATURE.harmonicity, band] = measures[what.HARMONIC, band]
        table[FEATURE.voicing, band] = measures[what.VOICING, band]
        table[FEATURE.pitch_jump, band] = min(abs(measures[what.PITCH, band] - earlier_pitch[band]), float32(12))


@compiled
def _describe_place(found: Floats, pitch: Floats, age: int, places: Floats, table: Floats) -> None:
    """Whether a plane wave fits, and whether the patches around came from the same place."""
    x, y = found[where.X], found[where.Y]
    now, back1, back2 = (
        places[age % HISTORY_FRAMES],
        places[(age + 4) % HISTORY_FRAMES],
        places[(age + 3) % HISTORY_FRAMES],
    )
    for band in range(BANDS):
        now[0, band], now[1, band], now[2, band] = x[band], y[band], pitch[band]
    for band in range(BANDS):
        table[FEATURE.reach, band] = min(found[where.REACH, band], float32(2))
        table[FEATURE.reach_error, band] = abs(found[where.REACH, band] - float32(0.95))
        table[FEATURE.phase_misfit, band] = found[where.MISFIT, band]
        table[FEATURE.alias_doubt, band] = max(float32(1) - found[where.SUPPORT, band], float32(0.01))
    for band in range(BANDS):
        table[FEATURE.gap_to_1_frame_ago, band] = (x[band] - back1[0, band]) ** 2 + (y[band] - back1[1, band]) ** 2
        table[FEATURE.gap_to_2_frames_ago, band] = (x[band] - back2[0, band]) ** 2 + (y[band] - back2[1, band]) ** 2
    gaps = np.full((3, BANDS + 3), float32(4))  # [n - 1, n + band]: the squared distance to the patch n bands up
    for bands in range(1, 4):
        upper_x, upper_y, row = x[bands:], y[bands:], gaps[bands - 1, bands:]
        for band in range(BANDS - bands):
            row[band] = (x[band] - upper_x[band]) ** 2 + (y[band] - upper_y[band]) ** 2
    for band in range(BANDS):
        table[FEATURE.gap_to_nearer_neighbour, band] = min(gaps[0, band], gaps[0, band + 1])
        table[FEATURE.gap_to_farther_neighbour, band] = max(gaps[0, band], gaps[0, band + 1])
        table[FEATURE.least_gap_2_or_3_bands_away, band] = min(
            min(gaps[1, band], gaps[1, band + 2]), min(gaps[2, band], gaps[2, band + 3])
        )
