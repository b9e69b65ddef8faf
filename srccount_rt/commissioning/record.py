"""What `check` found, as plain data. It holds no audio. docs/commands/check.md lists the fields."""

import math
import platform
from typing import Any, NamedTuple

from srccount_rt import __version__
from srccount_rt.commissioning.array_file import array_keys
from srccount_rt.commissioning.check import Finding
from srccount_rt.commissioning.survey import Survey


class ChannelRow(NamedTuple):
    """Levels are relative to full scale, and None for digital silence."""

    channel: int
    carries: str
    quietest_db: float | None
    loudest_db: float | None
    peak_db: float | None


def channel_rows(survey: Survey) -> list[ChannelRow]:
    roles = dict.fromkeys(survey.channels, "microphone") | dict.fromkeys(survey.playback_channels, "playback")
    return [
        ChannelRow(channel, roles.get(channel, "unused"), *map(_db, levels))
        for channel, levels in enumerate(zip(survey.quietest, survey.loudest, survey.peak, strict=True))
    ]


def as_record(survey: Survey, findings: list[Finding]) -> dict[str, Any]:
    verdicts = {finding.verdict for finding in findings}
    bearings = survey.arrivals.bearings if survey.arrivals else []
    return {
        "verdict": "fault" if "fault" in verdicts else "unknown" if "unknown" in verdicts else "ok",
        "findings": [finding._asdict() for finding in findings],
        "version": __version__,
        "platform": f"{platform.platform()}, Python {platform.python_version()}",
        "input": survey.name,
        "rate_hz": survey.rate_hz,
        "duration_s": round(survey.duration_s, 1),
        "array": {"name": survey.array.name} | array_keys(survey.array),
        "channels": [row._asdict() for row in channel_rows(survey)],
        "places": [
            {
                str(survey.channels[mic]): round(float(us), 1)
                for mic, us in zip(survey.sound, bearing.arrivals_us, strict=True)
            }
            for bearing in bearings
        ],
    }


def _db(level: float) -> float | None:
    return round(20 * math.log10(level), 1) if level > 1e-7 else None
