"""What separation gains when people talk at once, beside ODAS, and what that does for Whisper. See docs/voices.md.

python -m tools.separation [--odas PATH/odaslive] [--whisper openai/whisper-base] [--speech FOLDER]
"""

import itertools
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import libconf
import numpy as np

from srccount_rt import Estimate, Pipeline, Separator, load_array
from srccount_rt.arrays.angles import heading, turn_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.separate.separator import Voice
from srccount_rt.simulation.clips import Clip, Take
from srccount_rt.simulation.sounds import recorded_clip
from srccount_rt.simulation.voices import FOLDER
from tools.evaluation import odas
from tools.evaluation.rooms import Room, Sound, record
from tools.evaluation.sdr import sdr_db
from tools.evaluation.sounds import Library
from tools.make_voices import SCRIPTS

ARRAYS = ("triangle", "respeaker-usb-v2", "respeaker-4-linear", "respeaker-6-circular", "matrix-creator")
START_S, LONGEST_S = 2, 25
FOUND_DEG = 15
# As ODAS gives them for USB arrays.
ODAS_POSTFILTER = {"alphaPmin": 0.07, "eta": 0.5, "alphaZ": 0.8, "thetaWin": 0.3, "alphaWin": 0.3, "Gmin": 0.01}
ODAS_POSTFILTER |= {"maxAbsenceProb": 0.9, "winSizeLocal": 3, "winSizeGlobal": 23, "winSizeFrame": 256}


def scene(array: Array, clips: list[np.ndarray], rng: np.random.Generator) -> Take:
    """Everyone says their whole clip at once, 1 to 2 m from an array on a table, and 40° or more apart."""
    size_m = rng.uniform([5, 4.6, 2.5], [8, 6, 3.2])
    centre_m = np.array([*size_m[:2] / 2, 0.75])
    sector_deg = (20, 160) if np.ptp(array.positions_m[:, 1]) == 0 else (0, 320)  # a line has only one side
    slack_deg = np.sort(rng.uniform(sector_deg[0], sector_deg[1] - 40 * (len(clips) - 1), len(clips)))
    talkers = [
        Sound(
            clip,
            ((START_S, START_S + len(clip) / RATE_HZ),),
            (centre_m + rng.uniform(1, 2) * np.array(heading(slack_deg[n] + 40 * n)) + [0, 0, 0.45])[None],
        )
        for n, clip in enumerate(clips)
    ]
    seconds = START_S + max(map(len, clips)) / RATE_HZ + 0.5
    return record(Room(seconds, size_m, rng.uniform(0.25, 0.7), replace(array, at=tuple(centre_m)), talkers), rng)


def ours(take: Take, audio: np.ndarray) -> list[np.ndarray]:
    """For each talker, the stream that was counted longest in their direction. Silence if there is none."""
    pipeline = Pipeline(take.array)
    streams: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(audio), np.float32))

    def keep(voice: Voice) -> None:
        streams[voice.id][round(voice.stream_time * RATE_HZ) :][: len(voice.samples)] = voice.samples

    separator = Separator(pipeline, keep)
    sources = [source for each in pipeline.push(audio) if isinstance(each, Estimate) for source in each.sources]
    separator.finish()
    near = [
        [source.id for source in sources if abs(turn_deg(source.azimuth_deg, label.azimuth_deg or 0)) <= FOUND_DEG]
        for label in take.truth.talkers
    ]
    return [streams[max(set(ids), key=ids.count, default=0)] for ids in near]


def of_odas(program: Path, take: Take, microphones: np.ndarray) -> np.ndarray:
    """(streams, frames): each of its tracks by delay and sum, with and without its post-filter."""
    configuration = odas._configuration(Clip(Path(), take.array, take.truth), threshold=0.3)
    configuration["sss"] |= {"mode_pf": "ms", "ms": ODAS_POSTFILTER}
    kinds, tracks = ("separated", "postfiltered"), len(configuration["sst"]["N_inactive"])
    for kind in kinds:
        configuration["sss"][kind]["interface"] = {"type": "file", "path": kind}
    with tempfile.TemporaryDirectory() as name:
        (microphones * (2**28 / np.abs(microphones).max())).astype("<i4").tofile(Path(name, "audio.raw"))
        Path(name, "odas.cfg").write_text(libconf.dumps(configuration))
        subprocess.run([program.resolve(), "-s", "-c", "odas.cfg"], cwd=name, check=True, stdout=subprocess.DEVNULL)
        return np.vstack([np.fromfile(Path(name, kind), "<i4").reshape(-1, tracks).T / 2**31 for kind in kinds])


def text_of(path: Path) -> str:
    """What a bundled voice says, or the .txt beside a user's file."""
    if path.parent == FOLDER:
        return next(text for model, text in SCRIPTS.items() if path.stem in model)
    return path.with_suffix(".txt").read_text(encoding="utf-8-sig")


def recogniser(model: str) -> Callable[[np.ndarray], str]:
    from transformers import logging, pipeline

    logging.set_verbosity_error()
    whisper = pipeline("automatic-speech-recognition", model)
    options = {"language": "en", "num_beams": 1, "max_new_tokens": 120}  # or a confused model repeats itself for long

    def transcribe(samples: np.ndarray) -> str:
        return whisper(samples / np.abs(samples).max(), generate_kwargs=options)["text"] if samples.any() else ""

    return transcribe


def word_errors(said: str, heard: str) -> tuple[int, int]:
    """How many words were changed, left out or added, and how many were said."""
    import jiwer

    said, heard = (" ".join(re.findall(r"[\w']+", text.lower())) for text in (said, heard))
    found = jiwer.process_words(said, heard)
    return found.substitutions + found.deletions + found.insertions, len(said.split())


@click.command(help=__doc__)
@click.argument("arrays", nargs=-1)
@click.option("--rooms", default=4, show_default=True, help="For each array: of two talkers and of three, in turn.")
@click.option("--speech", type=click.Path(exists=True, file_okay=False, path_type=Path), help="One voice a file.")
@click.option("--odas", "program", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Your odaslive.")
@click.option("--whisper", metavar="MODEL", help="Needs torch, transformers and jiwer, and a .txt beside each file.")
@click.option("--seed", default=0, show_default=True)
def main(
    arrays: tuple[str, ...], rooms: int, speech: Path | None, program: Path | None, whisper: str | None, seed: int
) -> None:
    files = Library.of([speech] if speech else []).speech
    if len(files) < 3:
        raise click.UsageError("--speech needs three files or more.")
    transcribe = recogniser(whisper) if whisper else None
    for name in arrays or ARRAYS:
        array = replace(load_array(name), playback_channels=())
        gains_db: dict[str, list[float]] = defaultdict(list)
        errors: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for room, talkers in zip(range(rooms), itertools.cycle((2, 3))):
            rng = np.random.default_rng([seed, room])
            paths = [files[index] for index in rng.permutation(len(files))[:talkers]]
            clips = [recorded_clip(path, RATE_HZ) for path in paths]
            if transcribe and max(map(len, clips)) > LONGEST_S * RATE_HZ:
                raise click.UsageError(f"--whisper takes files of up to {LONGEST_S} s.")
            take = scene(array, clips := [clip[: LONGEST_S * RATE_HZ] for clip in clips], rng)
            (audio,) = take.blocks
            microphones = audio[:, array.microphone_channels(audio.shape[1])]
            offered = {"srccount": [[stream] for stream in ours(take, audio)]}
            if program:
                offered["ODAS"] = [list(of_odas(program, take, microphones))] * talkers
            mixed_text = transcribe(microphones[:, 0]) if transcribe else ""
            overlap = slice(START_S * RATE_HZ, START_S * RATE_HZ + min(map(len, clips)))
            for number, (path, clip) in enumerate(zip(paths, clips, strict=True)):
                dry = clip[: overlap.stop - overlap.start]
                before_db = sdr_db(microphones[overlap, 0], dry)
                if transcribe:
                    errors["one microphone"].append(word_errors(text_of(path), mixed_text))
                for system, streams in offered.items():
                    after_db = [sdr_db(stream[overlap], dry) for stream in streams[number]]
                    gains_db[system].append(max(0, max(after_db) - before_db))
                    if transcribe:
                        heard = transcribe(streams[number][np.argmax(after_db)])
                        errors[system].append(word_errors(text_of(path), heard))
        figures = [f"{system} gains {np.mean(each):.1f} dB" for system, each in gains_db.items()]
        for system, counts in errors.items():
            wrong, words = np.sum(counts, axis=0)
            figures.append(f"{system} {wrong / words:.0%} word errors of {words}")
        click.echo(f"{name}: {'; '.join(figures)}")


if __name__ == "__main__":
    main()
