"""The arrays that are known by name. Each is an ordinary array file in this folder."""

from pathlib import Path

DEFAULT_PRESET = "triangle"
FOLDER = Path(__file__).parent


def preset_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))
