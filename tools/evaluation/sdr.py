"""The signal-to-distortion ratio of BSS Eval (Vincent, Gribonval and Févotte, 2006)."""

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.signal import fftconvolve

TAPS = 512
EARLY_TAPS = 64  # of them reach forwards, since a microphone may hear a voice before the array's centre does


def sdr_db(heard: np.ndarray, dry: np.ndarray) -> float:
    """Whatever a filter of 32 ms can make of the dry voice is signal. The rest, late reverberation too, is not."""
    heard, dry = np.pad(heard.astype(float), (EARLY_TAPS, TAPS)), dry.astype(float)
    if not heard.any():
        return -np.inf
    own, cross = (fftconvolve(signal, dry[::-1])[len(dry) - 1 :][:TAPS] for signal in (dry, heard))
    own[0] *= 1 + 1e-9
    signal = fftconvolve(dry, solve_toeplitz(own, cross))
    distortion = heard[: len(signal)] - signal
    return float(10 * np.log10(signal @ signal / (distortion @ distortion)))
