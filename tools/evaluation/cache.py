"""The suites as folders of labelled clips, each made once."""

import hashlib
import zlib
from importlib.metadata import version
from pathlib import Path

import numpy as np

from srccount_rt.simulation import labels
from srccount_rt.simulation import sounds as dry_sounds
from srccount_rt.simulation.clips import Clip, clip_files, load_clip, write_clip
from tools.evaluation import rooms, sounds, suites
from tools.evaluation.sounds import Library


def folder_for(root: Path, library: Library, seed: int) -> Path:
    """Its name changes with whatever makes the clips, so that old ones are never taken for new."""
    digest = hashlib.sha256(f"{version('pyroomacoustics')} {len(library.speech)}".encode())
    code = [Path(str(module.__file__)) for module in (rooms, sounds, suites, dry_sounds, labels)]
    for path in (*code, *library.speech, *library.noise):
        digest.update(path.read_bytes())
    return root / f"seed{seed}-{digest.hexdigest()[:8]}"


def suite_clip(folder: Path, library: Library, seed: int, suite: str, number: int) -> Clip:
    audio = folder / suite / f"{number:04}.wav"
    if not all(path.exists() for path in clip_files(audio)):
        rng = np.random.default_rng([seed, zlib.crc32(suite.encode()), number])
        room = suites.SUITES[suite].draw(suites.Draw(rng, number, library))
        audio.parent.mkdir(parents=True, exist_ok=True)
        write_clip(audio, rooms.record(room, rng))
    return load_clip(audio)
