"""Is this array wired and described correctly? Turns a survey into findings, each with its cure."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.commissioning.arrivals import Arrivals, Bearing
from srccount_rt.commissioning.survey import Survey
from srccount_rt.frontend.health import misfit
from srccount_rt.frontend.health.monitor import CLIPPING, GEOMETRY, MUTED, REPEATING, SHIFTED, WRAPPED, name_channels
from srccount_rt.frontend.health.symptoms import DEAD, DUPLICATE, NOISY
from srccount_rt.frontend.health.wavefront import Fit, Wavefronts, width_m

LEAST_DURATION_S = 1.0
CEILING_LIKE = 0.75  # the cosine of 41°

_FAINT_RMS = 10 ** (-60 / 20)
_FLAT_TOP_SHARE, _FLAT_TOP_PEAK = 0.001, 0.01
_MOST_MISMATCH_DB = 10.0
_COMPACT_M = 0.3  # on a wider array, the talker's distance changes the levels and shortens the delays
# A bearing is the mean of many onsets, and a fault here ends no count. So these are tighter than the service's limits.
_MOST_MISFIT = 0.08
_MOST_STRETCH, _TELLING_STRETCH = 1.35, 0.45
_HIGHEST_MOUTH_M, _FURTHEST_TALKER_M, _USUAL_CEILING_M = 1.7, 2.5, 2.7

_CALIBRATE = "Run `srccount calibrate`, and use the array file that it writes."
_DESCRIBE = f"Check the preset's name, or `channels` and `positions` (in metres). {_CALIBRATE}"
_MOUNT = (
    "Give the array file the right `mount`: table, ceiling or wall. If it is right, talk from 1 to 2 m to the side."
)
_TALK = "Talk for ten seconds, a metre or two from the array, and check again."
_MIXER = "Unmute the input, and switch on and raise each capture control in the mixer (alsamixer, then F4)."
_LOWER_GAIN = "Lower the capture gain in the mixer, or move the array away from the loudspeaker."
_CURES = {
    DEAD: f"{_MIXER} Check the cable, and that `channels` lists only microphones.",
    DUPLICATE: "Record from the hardware device itself: a sound server fills missing channels with copies. "
    "Check that the firmware gives raw microphones.",
    NOISY: "Reseat the cable and restart the device. If the noise stays, take that microphone out of the array file.",
    CLIPPING: _LOWER_GAIN,
    WRAPPED: "Lower the digital gain of the firmware or driver, so that samples stay within full scale.",
    REPEATING: "Replug the device, or restart the sound server. A test recording must be longer than 1.5 s.",
    SHIFTED: "Restart the capture before any playback begins. If it is so at every start, correct `channels`.",
}
_TOPICS = {
    "dead channels": (DEAD,),
    "duplicated channels": (DUPLICATE,),
    "noisy channels": (NOISY,),
    "clipping": (CLIPPING, WRAPPED),
    "shifted channels": (SHIFTED,),
    "repeated audio": (REPEATING,),
}


class Finding(NamedTuple):
    topic: str
    verdict: Literal["ok", "fault", "unknown"]
    detail: str = ""
    cure: str = ""


def check(survey: Survey) -> list[Finding]:
    if survey.duration_s < LEAST_DURATION_S:
        return [Finding("signal", "unknown", "less than a second of audio is not enough to judge", _TALK)]
    if not survey.heard:
        detail = f"only digital silence on {name_channels(survey.channels)}"
        shifted = [finding for finding in _channel_findings(survey) if finding.verdict == "fault"]
        return [Finding("signal", "fault", detail, f"{survey.array.dead_channel_cure} {_MIXER}".strip()), *shifted]
    return [*_signal_findings(survey), *_channel_findings(survey), *_acoustic_findings(survey)]


def _signal_findings(survey: Survey) -> Iterator[Finding]:
    silences_s = [time_s for problem, time_s in survey.problems.items() if problem.code == MUTED]
    if damaged := sorted(survey.damaged.intersection(survey.channels)):
        detail = f"samples are NaN, infinite or far beyond full scale on {name_channels(damaged)}"
        yield Finding("signal", "fault", detail, "Record again as PCM, or as floats from -1 to 1.")
    elif survey.loudest[list(survey.channels)].max() < _FAINT_RMS:
        yield Finding("signal", "unknown", "too faint to judge: never above -60 dB", f"Raise the capture gain. {_TALK}")
    elif silences_s:
        detail = f"digital silence for two seconds or more, first before {silences_s[0]:.1f} s"
        yield Finding(
            "signal", "unknown", detail, "Unless that was meant, switch off any noise gate or automatic mute."
        )
    else:
        yield Finding("signal", "ok", "heard on the microphones' channels")


def _channel_findings(survey: Survey) -> Iterator[Finding]:
    for topic, codes in _TOPICS.items():
        # The monitor's one problem of an overload names more channels as time goes on: its last form says it all.
        latest = {p.code if p.code in (CLIPPING, WRAPPED) else p.detail: p for p in survey.problems if p.code in codes}
        for problem in latest.values():
            known_cure = survey.array.dead_channel_cure if problem.code == DEAD else ""
            detail = f"{problem.detail} (at {survey.problems[problem]:.1f} s)"
            yield Finding(topic, "fault", detail, f"{known_cure} {_CURES[problem.code]}".strip())
        if not latest:
            yield _flat_top_finding(survey) if CLIPPING in codes else Finding(topic, "ok")


def _flat_top_finding(survey: Survey) -> Finding:
    """Clipping before the last gain stage stays under full scale, where the monitor doesn't look."""
    flat = (survey.peak_share > _FLAT_TOP_SHARE) & (survey.loudest > _FLAT_TOP_PEAK)
    if channels := [survey.channels[mic] for mic in survey.sound if flat[survey.channels[mic]]]:
        return Finding("clipping", "fault", f"the peaks are cut flat on {name_channels(channels)}", _LOWER_GAIN)
    return Finding("clipping", "ok")


def _acoustic_findings(survey: Survey) -> Iterator[Finding]:
    arrivals = survey.arrivals
    reported = [Finding("geometry", "fault", p.detail, _DESCRIBE) for p in survey.problems if p.code == GEOMETRY][:1]
    if arrivals is None or not arrivals.bearings:
        too_few = ("too few working microphones to judge", "Cure the faults above, and check again.")
        detail, cure = too_few if arrivals is None else ("not enough clear speech to judge", _TALK)
        yield from reported or [Finding("polarity, gains, geometry", "unknown", detail, cure)]
        return
    channels = np.array(survey.channels)[survey.sound]
    if arrivals.signs.min() < 0:
        detail = f"inverted against the others: {name_channels(channels[arrivals.signs < 0])}"
        yield Finding("polarity", "fault", detail, _CALIBRATE)
    else:
        yield Finding("polarity", "ok", "all alike")
    yield _gain_finding(arrivals, channels, survey.array)
    finding = _geometry_finding(survey, arrivals.bearings, channels.tolist())
    # An inverted microphone misleads the service, and the arrivals allow for it.
    yield reported[0] if reported and finding.verdict != "fault" and arrivals.signs.min() > 0 else finding


def _gain_finding(arrivals: Arrivals, channels: np.ndarray, array: Array) -> Finding:
    odd = np.abs(arrivals.levels_db) > _MOST_MISMATCH_DB * max(1, width_m(array.positions_m) / _COMPACT_M)
    if not odd.any():
        return Finding("gains", "ok", f"the microphones' levels lie within {np.ptp(arrivals.levels_db):.1f} dB")
    levels = ", ".join(f"channel {channels[mic]} is {arrivals.levels_db[mic]:+.0f} dB" for mic in np.flatnonzero(odd))
    cure = f"Set every capture control alike, and see that nothing covers a microphone. {_CALIBRATE}"
    return Finding("gains", "fault", f"against the others, {levels}", cure)


def _geometry_finding(survey: Survey, bearings: list[Bearing], channels: list[int]) -> Finding:
    array = survey.array
    wavefronts = Wavefronts(array.mounted_m[survey.sound], array.facing)
    spare_mics = len(channels) - wavefronts.axes - 1
    fits = [wavefronts.fit(bearing.arrivals_us, 1 + 2 * bearing.error_us * spare_mics**0.5) for bearing in bearings]
    fits_no_place = max(fit.misfit for fit in fits) > _MOST_MISFIT
    swaps = wavefronts.swaps_that_fit([bearing.arrivals_us for bearing in bearings]) if fits_no_place else []
    if fits[0].stretch > _MOST_STRETCH and not swaps:
        return Finding("geometry", "fault", misfit.too_long(fits[0].stretch), _DESCRIBE)
    if fits_no_place:
        return Finding("geometry", "fault", misfit.no_direction(swaps, channels), _DESCRIBE)
    if wavefronts.axes == 1 and max(fit.stretch for fit in fits) < _TELLING_STRETCH:
        detail = "the sound came from straight ahead, which is not enough to judge a line"
        return Finding("geometry", "unknown", detail, "Talk from well to one side, and check again.")
    if wavefronts.tells_elevation and (finding := _mount_finding(array, fits)):
        return finding
    heard = "one place" if len(bearings) == 1 else f"{len(bearings)} places"
    any_order = "" if wavefronts.can_test_order else ", though so few microphones fit in any order"
    return Finding("geometry", "ok", f"the delays from {heard} fit the positions{any_order}")


def _mount_finding(array: Array, fits: list[Fit]) -> Finding | None:
    """People who stand a metre or two away are well below a ceiling array, and nearly level with any other."""
    plans = np.array([fit.plan for fit in fits])
    steepest, flattest = np.abs(plans).min(), np.abs(plans).max()
    if array.mount == "ceiling":
        drop_m = (array.at[2] if array.at else _USUAL_CEILING_M) - _HIGHEST_MOUTH_M
        level = _FURTHEST_TALKER_M / math.hypot(_FURTHEST_TALKER_M, drop_m)
        wrong, doubtful = steepest > level, steepest > level - 0.07
        detail = "the talkers seem to be level with the array, as they are if it lies on a table"
    else:
        wrong = steepest < (misfit.STEEP if array.mount == "wall" else misfit.OVERHEAD) or bool(
            misfit.steep_line(plans)
        )
        doubtful, detail = flattest < CEILING_LIKE or steepest < misfit.STEEP, misfit.too_steep(array)
    return Finding("mount", "fault" if wrong else "unknown", detail, _MOUNT) if wrong or doubtful else None
