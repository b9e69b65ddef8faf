"""Which array is behind an audio device, judged by its name and its channels."""

from srccount_rt._util.text import printable
from srccount_rt.arrays.files import all_presets, load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.arrays.presets import preset_names
from srccount_rt.errors import InputError

MOST_PROCESSED_CHANNELS = 2  # what a product gives when its firmware hides the microphones
_PLUG_IN = "Plug the array in, and choose it with --device; `srccount devices` lists the inputs."


def presets_named(device_name: str) -> list[Array]:
    """The presets of products that go by this name. Their channels may be missing: see `channels_needed`."""
    name = _letters(device_name)
    return [preset for preset in all_presets() if any(_letters(known) in name for known in preset.device_names)]


def array_for_device(
    device_name: str,
    channels: int | None,
    chosen: Array | None = None,
    *,
    is_default: bool = False,
    profile_cure: str = "",
) -> Array:
    """The array to use on a device with so many `channels` (None if unknown); `chosen` is the user's choice, if any.

    A recognised device gets its own preset or a question, never another product's geometry. An array file is trusted.
    `profile_cure` is how to see all of its channels, if a sound server stands in between.
    """
    device = f'the device "{printable(device_name)}"'
    candidates = presets_named(device_name)
    names = [preset.name for preset in candidates]
    choices = " or ".join(f"--array {name}" for name in names)
    if chosen is None and len(candidates) > 1:
        raise InputError(f"{device} may be one of {len(names)} products that share a name.\nSay which: {choices}.")
    if chosen is not None and candidates and chosen.name in set(preset_names()) - set(names):
        raise InputError(f"{device} is not a {chosen.name}.\nUse {choices}, or an array file of your own.")
    if channels is None and not (chosen or candidates):
        raise InputError(
            f"{device} doesn't tell how many channels it has.\nSay which array it is with --array, or use the card."
        )
    array = chosen or (candidates[0] if candidates else load_array())
    if channels is None:
        return array
    try:
        array.microphone_channels(channels)
    except InputError as error:
        mismatch, _, cure = str(error).partition("\n")
        if channels < array.channels_needed and not candidates:
            cure = _PLUG_IN if is_default else f"If this is the array: {cure} If not: {_PLUG_IN}"
        elif channels < array.channels_needed:
            cure = cure_for_too_few(channels, cure, profile_cure)
        raise InputError(f"{device}: {mismatch}\n{cure}") from None
    return array


def cure_for_too_few(channels: int, firmware_cure: str, profile_cure: str) -> str:
    """For a recognised product. Behind a sound server, its firmware is the cause only if so few channels fit that."""
    if not profile_cure:
        return firmware_cure
    return (
        f"{profile_cure}\nIf it has no more: {firmware_cure}" if channels <= MOST_PROCESSED_CHANNELS else profile_cure
    )


def _letters(name: str) -> str:
    """ALSA, PortAudio and PulseAudio spell one name with spaces, hyphens, underscores or nothing between words."""
    return "".join(filter(str.isalnum, name.casefold()))
