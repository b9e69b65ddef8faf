"""What each of the network's inputs means, in plain NumPy and before scaling. Arrays are (frame, band) unless noted."""

import numpy as np

from srccount_rt.frontend.grid import BAND_BINS, BANDS, BIN_HZ, FIRST_BIN
from srccount_rt.localize.steering import BAND_HZ

SETTLING = 4  # the first frames are partly padding, so each starts the memories of level afresh


def earlier(values, frames, first=0):
    """The values so many frames ago. Before the start they are 0, or for levels, those of the frame `first`."""
    if first:
        return values[np.maximum(np.arange(len(values)) - frames, first)]
    return np.concatenate([np.zeros_like(values[:frames]), values[:-frames]])


def followed(levels, rise, fall, start=None):
    """A level that moves these shares of the way to each frame's."""
    out, level = np.array(levels), levels[SETTLING - 1] if start is None else start
    for frame in range(SETTLING - 1, len(levels)):
        out[frame] = level = level + (levels[frame] - level) * np.where(levels[frame] > level, rise, fall)
    return out


def level_features(power):
    level = np.log(power + 1e-10 * power.sum(1, keepdims=True))
    floor = followed(level, 0.004, 0.08)
    frame = np.log(np.maximum(power - np.exp(floor), 0.02 * np.exp(floor)).sum(1, keepdims=True))
    loudest = followed(frame, 0.3, 0.003, np.log(power[SETTLING - 1].sum()))
    bands = np.arange(BANDS)
    beside = [level[:, abs(bands - n)] + level[:, np.where(bands + n < BANDS, bands + n, bands - n)] for n in (1, 2)]
    return {
        "over_noise_floor": level - floor,
        "over_loudest_frames": level - loudest,
        "over_recent_peak": level - followed(level, 0.5, 0.04),
        "rise_in_1_frame": level - earlier(level, 1, SETTLING - 1),
        "rise_in_2_frames": level - earlier(level, 2, SETTLING - 1),
        "rise_in_4_frames": level - earlier(level, 4, SETTLING - 1),
        "over_neighbouring_bands": level - sum(beside) / 4,
        "frame_rise_in_2_frames": frame - earlier(frame, 2, SETTLING - 1),
        "frame_over_loudest_frames": frame - loudest,
    }


def sound_features(x, power, coherence):
    """x: (frame, microphone, band, bin). power: (frame, band, bin). coherence: (frame, pair, band)."""
    share = power / power.sum(2, keepdims=True)
    reverberation = earlier(power, 2)
    for frame in range(1, len(power)):
        reverberation[frame] = np.maximum(reverberation[frame], 0.7 * reverberation[frame - 1])
    mismatch = np.log((abs(x) ** 2).sum(3))
    mismatch -= mismatch.mean(1, keepdims=True)
    usual = 0  # each microphone's own gain
    for frame in range(len(x)):
        mismatch[frame] -= usual
        usual = usual + max(1 / (frame + 20), 0.003) * mismatch[frame]
    phasor = x[:, 0] / abs(x[:, 0])
    bend = phasor * earlier(phasor, 4) * earlier(phasor, 2).conj() ** 2  # 1 for a steady tone
    slope = (phasor[..., 1:] * phasor[..., :-1].conj() * np.sqrt(share[..., 1:] * share[..., :-1])).sum(2)
    bin_hz = BIN_HZ * (FIRST_BIN + np.arange(32 * BAND_BINS)).reshape(32, BAND_BINS)
    combs = np.cos(2 * np.pi * bin_hz / np.geomspace(70, 400, 128)[:, None, None])  # (pitch, band, bin)
    fits = np.einsum("pbk,tbk->tp", combs, power[:, :32] ** 0.3) / (power[:, :32] ** 0.3).sum((1, 2))[:, None]
    pitch = fits.argmax(1)[:, None]
    return {
        "freshness": ((power / (power + reverberation)) ** 2 * share).sum(2),
        "peakiness": share.max(2),
        "level_variance": (mismatch**2).mean(1),
        "incoherence": np.maximum(1 - abs(coherence).mean(1), 3e-4),
        "phase_steadiness": (bend.real * share).sum(2),
        "centredness": -slope.real,
        "lateness": slope.imag,
        "harmonicity": np.pad((combs[pitch[:, 0]] * share[:, :32]).sum(2), ((0, 0), (0, BANDS - 32))),
        "voicing": fits.max(1, keepdims=True),
        "pitch_jump": np.minimum(abs(pitch - earlier(pitch, 1)), 12),
    }


def coarse_search(coherence, steering):
    """The grid's direction (frame, band, 3) that best fits each aliased band and the ten around it, and that fit."""
    pairs = steering.grid_phasors.shape[1] // 2
    parts = np.concatenate([coherence[:, :pairs].real, coherence[:, :pairs].imag], axis=1)
    response = np.einsum("tpb,bpg->tbg", parts, steering.grid_phasors)
    guess, support = np.zeros((len(parts), BANDS, 3)), np.zeros((len(parts), BANDS))
    for band in range(steering.first_aliased_band, BANDS):
        near = [n if n < BANDS else 2 * BANDS - 7 - n for n in range(max(band - 5, 0), band + 6)]
        around = response[:, near].sum(1) / 11
        best = (response[:, band] + 1.8 * around + steering.grid_prior).argmax(1)
        guess[:, band], support[:, band] = steering.grid.T[best], around[np.arange(len(best)), best]
    return guess, support


def place_features(power, coherence, steering):
    centre_hz = BAND_HZ + BIN_HZ * (power @ (np.arange(BAND_BINS) - 2.5)) / power.sum(2)
    wavenumber = 2 * np.pi * centre_hz[..., None] / 343
    guess, support = coarse_search(coherence, steering)
    phase = np.angle(coherence).transpose(0, 2, 1)  # (frame, band, pair)
    phase += 2 * np.pi * np.rint((wavenumber * (guess @ steering.baselines_m.T) - phase) / (2 * np.pi))
    measured = phase / wavenumber @ steering.solver.T  # equation 2 of the paper
    error_m = phase / wavenumber - measured @ steering.baselines_m.T
    reach = np.linalg.norm(measured, axis=2)
    unmeasured = np.sqrt(np.maximum((0.92 if steering.is_line else 1) - reach**2, 0))
    point = (measured + unmeasured[..., None] * steering.blind_axis)[..., :2]
    padded = np.pad(point, ((0, 0), (3, 3), (0, 0)), constant_values=np.nan)
    gap = {n: np.nan_to_num(((point - padded[:, 3 + n :][:, :BANDS]) ** 2).sum(2), nan=4) for n in range(-3, 4)}
    return {
        "reach": np.minimum(reach, 2),
        "reach_error": abs(reach - 0.95),
        "phase_misfit": (error_m**2).mean(2) * (2 * np.pi * BAND_HZ / 343) ** 2,
        "alias_doubt": np.maximum(1 - support, 0.01),
        "gap_to_1_frame_ago": ((point - earlier(point, 1)) ** 2).sum(2),
        "gap_to_2_frames_ago": ((point - earlier(point, 2)) ** 2).sum(2),
        "gap_to_nearer_neighbour": np.minimum(gap[-1], gap[1]),
        "gap_to_farther_neighbour": np.maximum(gap[-1], gap[1]),
        "least_gap_2_or_3_bands_away": np.min([gap[n] for n in (-3, -2, 2, 3)], axis=0),
    }


def patch_features(spectra, steering):
    """spectra: (frame, microphone, bin), from the start of the audio."""
    x = spectra[:, :, FIRST_BIN:][:, :, : BANDS * BAND_BINS].reshape(len(spectra), -1, BANDS, BAND_BINS).astype(complex)
    power, unit = (abs(x) ** 2).mean(1), x / np.linalg.norm(x, axis=3, keepdims=True)
    coherence = (unit[:, steering.pairs[:, 0]] * unit[:, steering.pairs[:, 1]].conj()).sum(3)
    features = {
        "frequency": BAND_HZ / 2000,
        "aperture_wavelengths": BAND_HZ * steering.aperture_m / 343,
        "microphones": min(x.shape[1], 8) / 4,
        "is_line": steering.is_line,
        **level_features(power.sum(2)),
        **sound_features(x, power, coherence),
        **place_features(power, coherence, steering),
    }
    return {name: np.broadcast_to(values, power.shape[:2]) for name, values in features.items()}
