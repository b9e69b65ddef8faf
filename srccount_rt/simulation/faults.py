"""What can go wrong with a channel in a scene file."""

from collections.abc import Callable

import numpy as np

HISS_RMS = 0.2
OVERLOAD = 40.0  # speech at -30 dBFS then passes full scale much of the time

# Each takes (frames, channels) as they should be, and gives them as they are recorded.
FAULTS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "dead": lambda samples, random: np.zeros_like(samples),
    "mute": lambda samples, random: np.zeros_like(samples),
    "hiss": lambda samples, random: HISS_RMS * random.standard_normal(samples.shape),
    "clipping": lambda samples, random: np.clip(OVERLOAD * samples, -1, 1),
}
