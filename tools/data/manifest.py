"""The sounds behind the shipped weights, as training_sounds.toml names them."""

import hashlib
import tomllib
from pathlib import Path

import soundfile

from tools.training.sounds import SUFFIXES

MANIFEST = tomllib.loads(Path(__file__).with_name("training_sounds.toml").read_text(encoding="utf-8"))


def checksum(file: Path) -> str:
    """Of the 16-bit samples, so that it doesn't depend on the container or the encoder."""
    return hashlib.sha256(soundfile.read(file, dtype="int16")[0].astype("<i2").tobytes()).hexdigest()


def differences(folder: Path, kind: str) -> str:
    """How a folder of `speech` or `noise` differs from the manifest's. Empty if it doesn't."""
    listed = set(MANIFEST[kind]["sha256"].values())
    found = {checksum(file) for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES}
    if found == listed:
        return ""
    return (
        f"{kind}: {len(listed - found)} of the manifest's {len(listed)} files missing, and {len(found - listed)} others"
    )
