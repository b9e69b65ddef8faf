"""The mixtures of the paper's section 6, and the same in a reverberant room."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from srccount_rt.arrays.files import load_array
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import RATE_HZ, WINDOW_S
from srccount_rt.simulation.acoustics import impulse_response
from tools.training.sounds import BLOCK_SAMPLES, SUFFIXES, audible_blocks, read_mono, unit

TRIANGLE = load_array("triangle")
SPACINGS_DEG, SNRS_DB, MOST_TALKERS = (90, 60, 45), (10, 20, 30), 6
RT60S_S = (0.3, 0.6)

_SAMPLES = round(WINDOW_S * RATE_HZ)
_FFT_SAMPLES = 90_000  # with room for the longest echo
_SPEECH_RMS = 0.03
_GAP_BLOCKS = 7  # quiet stretches shorter than this are part of a word


class Cell(NamedTuple):
    rt60_s: float
    spacing_deg: int
    snr_db: int
    talkers: int


CELLS = (
    *(
        Cell(0.0, spacing_deg, snr_db, talkers)
        for spacing_deg in SPACINGS_DEG
        for snr_db in SNRS_DB
        for talkers in range(min(360 // spacing_deg, MOST_TALKERS) + 1)
    ),
    *(Cell(rt60_s, 60, 20, talkers) for rt60_s in RT60S_S for talkers in (1, 2, 3, 4)),
)


def speech_files(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES)
    files = [file for file in files if not file.name.startswith(".")]
    if len(files) < MOST_TALKERS:
        raise InputError(f"{folder} holds {len(files)} audio files. Give a folder with {MOST_TALKERS} or more.")
    return files


def mixture(files: Sequence[Path], cell: Cell, trial: int, seed: int) -> np.ndarray:
    """float32 (frames, 3): talkers of equal level, and white noise."""
    distance_m, height_m = (2.0, 0.3) if cell.rt60_s else (1.0, 0.0)  # seated around a table, or as in the paper
    random = np.random.default_rng([seed, trial, round(1000 * cell.rt60_s), *cell[1:]])
    places = random.choice(360 // cell.spacing_deg, cell.talkers, replace=False)
    angles = np.radians(random.uniform(0, 360) + cell.spacing_deg * places)
    spectra = np.zeros((TRIANGLE.microphones, _FFT_SAMPLES // 2 + 1), complex)
    for angle, index in zip(angles, random.choice(len(files), cell.talkers, replace=False), strict=True):
        voice = _without_pauses(files[index])
        excerpt = np.resize(np.roll(voice, -random.integers(len(voice))), _SAMPLES)
        source_m = np.array([distance_m * np.cos(angle), distance_m * np.sin(angle), height_m])
        response = impulse_response(source_m, TRIANGLE, cell.rt60_s, RATE_HZ)
        spectra += np.fft.rfft(unit(excerpt), _FFT_SAMPLES) * np.fft.rfft(response, _FFT_SAMPLES)
    speech = np.fft.irfft(spectra)[:, :_SAMPLES].T
    noise = 10 ** (-cell.snr_db / 20) * random.standard_normal(speech.shape)
    return (_SPEECH_RMS * ((unit(speech) if cell.talkers else 0) + noise)).astype(np.float32)


@lru_cache(maxsize=256)
def _without_pauses(file: Path) -> np.ndarray:
    try:
        voice = read_mono(file)
    except soundfile.LibsndfileError:
        raise InputError(f"{file} can't be read as audio. Take it out of the folder.") from None
    if len(voice) < RATE_HZ // 4 or not voice.std() > 0:
        raise InputError(f"{file} holds no speech. Take it out of the folder.")
    audible = audible_blocks(voice)
    kept = np.convolve(audible, np.ones(_GAP_BLOCKS), "same") > 0
    return voice[: len(kept) * BLOCK_SAMPLES].reshape(len(kept), -1)[kept].ravel()
