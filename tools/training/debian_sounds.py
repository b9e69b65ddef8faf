"""Widen the training sounds with what Debian packages under free licences: other languages, music, office noise.

Needs apt-get, dpkg, ffmpeg, fluidsynth and fluid-soundfont-gm. Nothing is installed; the packages are only unpacked.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile as sf

from srccount_rt.frontend.grid import RATE_HZ
from tools.data.manifest import MANIFEST

from .sounds import Signal, read_mono, unit

SOUND_FONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"
CLIP_SAMPLES = 15 * RATE_HZ

# (package, pattern, clips): short utterances are joined into that many clips, so that no voice outweighs the rest.
SPEECH = [
    *((f"asterisk-core-sounds-{language}-g722", "*.g722", 6) for language in ("es", "fr", "it", "ru")),
    *((f"fillets-ng-data-{language}", f"{language}/*.ogg", 30) for language in ("cs", "nl")),
    *(
        ("tuxpaint-stamps-default", f"*_desc_{language}.ogg", 5)
        for language in ("be", "bg", "ca", "da", "el", "es", "fr", "lt", "nl", "ro", "ru")
    ),
    ("scratch", "Human/Laugh*", 1),
]
# (package, pattern, kind): each kind is a folder, and each folder is drawn from equally often.
NOISE = [
    ("bucklespring-data", "*.wav", "keys"),
    ("asterisk-moh-opsound-g722", "*.g722", "music"),
    ("openttd-openmsx", "*.mid", "music"),
    ("lincity-ng-data", "music/*/*.ogg", "music"),
    *(("scratch", f"Music Loops/{name}*", "music") for name in ("[A-G]", "[J-Xx]", "HipHop")),
    *(("scratch", f"Sounds/{name}/*", "things") for name in ("Effects", "Percussion", "Instruments", "Electronic")),
    *(("scratch", f"Human/{name}*", "things") for name in ("Cough", "Foot", "Finger", "Slurp", "Sneeze")),
    *(
        ("tuxpaint-stamps-default", f"household/{name}.ogg", "things")
        for name in ("dishes/bottle", "dishes/glass", "vacuum_cleaner", "toilet", "kettle", "Washing-machine")
    ),
    *(("tuxpaint-stamps-default", f"tools/{name}.ogg", "things") for name in ("hammer", "saw", "mallet_metal")),
    ("oxygen-sounds", "*.ogg", "chimes"),
    *(("sound-theme-freedesktop", f"{name}*.oga", "chimes") for name in ("[b-w]", "alarm")),
    *(
        ("lincity-ng-data", f"sounds/{name}*.wav", "machines")
        for name in (
            *("Industry", "Blacksmith", "Mill", "Wind", "Power", "Substation", "Water", "Trafic", "Rail"),
            *("Recycle", "Pottery", "Raze", "Build", "OreMine", "CoalMine", "Fire[1-3]", "Dirt", "Tip"),
        )
    ),
]


def collect(folder: Path) -> None:
    """Fill `folder`/speech and `folder`/noise/<kind>, unless an earlier run finished doing so."""
    if (folder / "complete").exists():
        return
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for row, (package, pattern, clips) in enumerate(SPEECH):
            files = _files(Path(scratch), package, pattern)
            for number, start in enumerate(rng.integers(len(files), size=clips)):
                _write(folder / "speech" / f"{row}-{number}.flac", _joined(files[start:] + files[:start]))
        for row, (package, pattern, kind) in enumerate(NOISE):
            for file in _files(Path(scratch), package, pattern):
                for number, clip in enumerate(_excerpts(_decoded(file))):
                    _write(folder / "noise" / kind / f"{row}-{file.stem}-{number}.flac", clip)
    (folder / "complete").touch()


def _files(scratch: Path, package: str, pattern: str) -> list[Path]:
    root = scratch / package
    if not root.exists():
        root.mkdir()
        subprocess.run(
            ["apt-get", "download", "-qq", f"{package}={MANIFEST['debian']['sounds'][package]}"], cwd=root, check=True
        )
        subprocess.run(["dpkg", "-x", next(root.glob("*.deb")), root], check=True)
    not_voices = ("silence", "beep", "tone", "monkeys")  # among the telephone prompts
    return sorted(
        file
        for file in root.rglob(pattern)
        if file.is_file() and not file.is_symlink() and not any(word in str(file) for word in not_voices)
    )


def _decoded(file: Path) -> Signal:
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        if file.suffix == ".mid":
            synthesise = ["fluidsynth", "-niq", "-R0", "-C0", f"-r{RATE_HZ}", "-F", wav.name, SOUND_FONT, str(file)]
            subprocess.run(synthesise, check=True, capture_output=True)
        elif file.suffix in (".g722", ".mp3"):
            subprocess.run(["ffmpeg", "-v", "fatal", "-y", "-i", file, wav.name], check=True)
        else:
            return read_mono(file)
        return read_mono(Path(wav.name))


def _joined(files: list[Path]) -> Signal:
    parts: list[Signal] = []
    for file in files:
        parts.append(unit(_decoded(file)))
        if sum(map(len, parts)) >= CLIP_SAMPLES:
            break
    return np.concatenate(parts)


def _excerpts(sound: Signal) -> Iterator[Signal]:
    for start in range(0, max(len(sound) - CLIP_SAMPLES, 1), 2 * CLIP_SAMPLES)[:4]:
        if np.any(excerpt := sound[start : start + CLIP_SAMPLES]):
            yield excerpt


def _write(file: Path, sound: Signal) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    sf.write(file, 0.9 * sound / np.abs(sound).max(), RATE_HZ)
