"""`srccount simulate`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from click.core import ParameterSource

from srccount_rt._util.text import printable
from srccount_rt.cli.options import NumberRange, array_option
from srccount_rt.cli.progress import ProgressBar
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import LEAST_RATE_HZ, MOST_RATE_HZ, RATE_HZ

if TYPE_CHECKING:
    from srccount_rt.simulation.clips import Take

MOST_SOUNDS = 12
LONGEST_S = 24 * 3600
DEFAULT_DURATION_S = 10.0
NOISE_BELOW_SPEECH_DB = 10.0

_SECONDS = r"\d{1,6}(?:\.\d+)?"
_DEGREES = r"-?\d{1,3}(?:\.\d+)?"
_SPAN = rf"{_SECONDS}-{_SECONDS}"
_SOUND = re.compile(rf"({_DEGREES})(?::({_DEGREES}))?(?:@({_SPAN}(?:,{_SPAN})*))?")


def _parse_sounds(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[dict[str, Any]]:
    if len(texts) > MOST_SOUNDS:
        raise click.BadParameter(f"give it at most {MOST_SOUNDS} times.")
    return [_parse_sound(text) for text in texts]


def _parse_sound(text: str) -> dict[str, Any]:
    if not (match := _SOUND.fullmatch(text.replace(" ", ""))):
        raise click.BadParameter(f"{text!r} is not like 60, 60@2-5,8-12 or 30:90@2-10.")
    start_deg, end_deg, spans = match.groups()
    times_s = [float(time_s) for time_s in re.findall(_SECONDS, spans or "")]
    spans_s = tuple(zip(times_s[::2], times_s[1::2], strict=True))
    if times_s != sorted(times_s) or any(start_s == end_s for start_s, end_s in spans_s):
        raise click.BadParameter(f"the times in {text!r} must rise from left to right.")
    if times_s and not 0.1 <= times_s[-1] <= LONGEST_S:
        raise click.BadParameter(f"the last time in {text!r} must be from 0.1 to {LONGEST_S} s.")
    return {"azimuth_deg": float(start_deg), "end_azimuth_deg": end_deg and float(end_deg), "spans": spans_s or None}


@click.command(context_settings={"show_default": True})
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--scene",
    "scene_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A TOML file with a room, its arrays, people by position, a far end and faults.",
)
@click.option(
    "--talker",
    "talkers",
    multiple=True,
    callback=_parse_sounds,
    metavar="DEG[:DEG][@S-S,...]",
    help="A talker's azimuth, where they walk to, and when they speak: 60, or 30:90@2-10. May be repeated.",
)
@click.option(
    "--noise",
    "noises",
    multiple=True,
    callback=_parse_sounds,
    metavar="DEG[:DEG][@S-S,...]",
    help=f"A fan, {NOISE_BELOW_SPEECH_DB:g} dB below speech. May be repeated.",
)
@array_option
@click.option(
    "--duration",
    "duration_s",
    type=NumberRange(0.1, LONGEST_S),
    metavar="S",
    help=f"Seconds. [default: until the last time given, or {DEFAULT_DURATION_S:g}; the meeting takes 30]",
)
@click.option(
    "--rt60", "rt60_s", type=NumberRange(0, 1), default=0.3, metavar="S", help="Reverberation time; 0 is none."
)
@click.option(
    "--snr", "snr_db", type=NumberRange(-10, 100), default=35, metavar="DB", help="Speech over each microphone's hiss."
)
@click.option(
    "--rate",
    "rate_hz",
    type=click.IntRange(LEAST_RATE_HZ, MOST_RATE_HZ),
    default=RATE_HZ,
    metavar="HZ",
    help="Sample rate.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, metavar="N", help="Chooses the voices and the noise.")
@click.option("--force", is_flag=True, help="Overwrite existing files.")
def command(
    out: Path,
    scene_path: Path | None,
    talkers: list[dict[str, Any]],
    noises: list[dict[str, Any]],
    array: str | None,
    duration_s: float | None,
    rt60_s: float,
    snr_db: float,
    rate_hz: int,
    seed: int,
    force: bool,
) -> None:
    """Write what an array would record to OUT (.wav, .flac or .aiff), with its array file and its truth beside it.

    Without --scene, --talker or --noise, the scene is the demo's meeting of three people.
    """
    from srccount_rt.simulation.clips import checked_format, clip_files, write_clip
    from srccount_rt.simulation.staging import stage

    settings: dict[str, Any] = {"duration_s": duration_s, "rt60_s": rt60_s, "snr_db": snr_db, "seed": seed}
    if not scene_path:
        takes = {out: _take_of_flags(talkers, noises, array, rate_hz, **settings)}
    elif talkers or noises or array:
        raise click.UsageError(
            "--scene has its own arrays, people and noises. Leave out --array, --talker and --noise."
        )
    else:
        source_of = click.get_current_context().get_parameter_source
        given = {key: value for key, value in settings.items() if source_of(key) != ParameterSource.DEFAULT}
        named = stage(scene_path, rate_hz, **given)
        takes = {
            out.parent / f"{out.stem}-{name}{out.suffix}" if len(named) > 1 else out: take
            for name, take in named.items()
        }
    for audio, take in takes.items():
        checked_format(audio, take)
        if audio.exists() and any(map(audio.samefile, take.recordings)):
            raise InputError(f"{printable(audio)} plays in this scene. Choose another name.")
        for path in clip_files(audio):
            if path.exists() and not force:
                raise InputError(f"{printable(path)} exists. Choose another name, or add --force.")
    for audio, take in takes.items():
        with ProgressBar("Simulating") as bar:
            write_clip(audio, take, bar.show)
        sound, array_file, truth = map(printable, clip_files(audio))
        length = f"{take.duration_s:g} s, {take.array.channels_needed} channels"
        click.echo(f"Wrote {sound} ({length}), {array_file} and {truth}.", err=True)


def _take_of_flags(
    talkers: list[dict[str, Any]],
    noises: list[dict[str, Any]],
    array_name: str | None,
    rate_hz: int,
    duration_s: float | None,
    rt60_s: float,
    snr_db: float,
    seed: int,
) -> "Take":
    from srccount_rt.arrays.files import load_array
    from srccount_rt.simulation.clips import Take
    from srccount_rt.simulation.meeting import MEETING_S, meeting
    from srccount_rt.simulation.scene import SPEECH_DB, Noise, Scene, Talker, render_blocks

    array = load_array(array_name)
    if talkers or noises:
        ends_s = [sound["spans"][-1][1] for sound in talkers + noises if sound["spans"]]
        scene = Scene(
            duration_s or max(ends_s, default=DEFAULT_DURATION_S),
            tuple(Talker(**talker) for talker in talkers),
            tuple(Noise(**noise, level_db=SPEECH_DB - NOISE_BELOW_SPEECH_DB) for noise in noises),
        )
    else:
        scene = meeting(duration_s or MEETING_S)
    voiced = tuple(msgspec.structs.replace(talker, voice=seed + n) for n, talker in enumerate(scene.talkers))
    scene = msgspec.structs.replace(scene, talkers=voiced, rt60_s=rt60_s, floor_db=SPEECH_DB - snr_db, seed=seed)
    truth = scene.truth(array)
    # The truth file also holds the scene's settings, and those of each sound beside its label.
    notes = msgspec.to_builtins(scene) | {"positions_m": array.positions_m.tolist()}
    for key in ("talkers", "noises"):
        for settings, sound, label in zip(notes[key], getattr(scene, key), getattr(truth, key), strict=True):
            settings.update(msgspec.to_builtins(label), height_m=sound.height_above_m(array))
    return Take(array, truth, render_blocks(scene, array, rate_hz), scene.duration_s, rate_hz, notes)
