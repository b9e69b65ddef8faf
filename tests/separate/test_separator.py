"""Each talker's voice, through `Pipeline`."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from srccount_rt import Pipeline, Separator, Zone, load_array
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.simulation.voices import speech
from tests.helpers import RING, near, one_talker
from tools.evaluation.sdr import sdr_db

RATE = 16000
TURNS = (Talker(60, ((1, 3), (12, 14.03))), Talker(200, ((4, 7),)), Talker(300, ((6, 11),)))


@cache
def turns():
    return render(Scene(14.03, TURNS, rt60_s=0.3), RING)


def split(samples, array=RING, block=4096, **options):
    """Each talker's whole stream by their last azimuth, and every piece with the time when it came."""
    pipeline, pieces, azimuths_deg = Pipeline(array, **options), [], {}
    separator = Separator(pipeline, lambda voice: pieces.append((pipeline.stream_time, voice)))
    for start in range(0, len(samples), block):
        for message in pipeline.push(samples[start : start + block]):
            azimuths_deg |= {source.id: source.azimuth_deg for source in getattr(message, "sources", ())}
    streams = {number: np.zeros(round(pipeline.stream_time * RATE)) for number in azimuths_deg}
    separator.finish()
    for _, voice in pieces:
        streams[voice.id][round(voice.stream_time * RATE) :][: len(voice.samples)] += voice.samples
    return {azimuths_deg[number]: stream for number, stream in streams.items()}, pieces


def at(streams, azimuth_deg):
    (stream,) = (stream for found_deg, stream in streams.items() if near(found_deg, azimuth_deg))
    return stream


def level_db(samples, start_s, end_s):
    return 10 * np.log10(np.mean(samples[round(start_s * RATE) : round(end_s * RATE)] ** 2) + 1e-20)


@pytest.mark.parametrize(
    ("name", "least_gain_db"),
    [("triangle", 5), ("respeaker-usb-v2", 7), ("respeaker-4-linear", 7), ("minidsp-uma16", 8)],
)
def test_two_at_once_are_separated_on_any_array(name, least_gain_db):
    array, talkers = replace(load_array(name), rotation_deg=10), (Talker(50, ((1, 6),)), Talker(140, ((1, 6),)))
    samples = render(Scene(6, talkers, rt60_s=0.3), array)
    streams, microphone = split(samples, array)[0], samples[:, array.microphone_channels(samples.shape[1])[0]]
    for number, talker in enumerate(talkers):
        dry, heard = speech(number, 5)[RATE:], at(streams, talker.azimuth_deg)
        assert sdr_db(heard[2 * RATE :], dry) - sdr_db(microphone[2 * RATE :], dry) > least_gain_db


@pytest.mark.parametrize("options", [{}, {"rate_hz": 11025}, {"mode": "paper"}], ids=str)
def test_a_lone_voice_comes_out_whole_and_in_step(options):
    (stream,) = split(one_talker(rate_hz=options.get("rate_hz", RATE)), **options)[0].values()
    centre = one_talker(load_array()).mean(axis=1)  # the triangle is small enough to stand for the ring's centre
    lags = range(-20, 80)
    lag = max(lags, key=lambda lag: stream @ np.roll(centre, lag))
    assert abs(lag) <= (64 if "rate_hz" in options else 0)
    assert level_db(stream - np.roll(centre, lag), 2, 10) < level_db(centre, 2, 10) - 10


def test_a_stream_has_every_turn_from_its_first_word_and_is_quiet_between():
    streams, microphone = split(turns())[0], turns()[:, 0]
    assert len(streams) == 3
    for talker, alone_s in zip(TURNS, ((1, 12, 13.8), (4,), (8,)), strict=True):
        for start_s in alone_s:
            span = (start_s, start_s + 0.23)
            assert level_db(at(streams, talker.azimuth_deg), *span) > level_db(microphone, *span) - 6
    for azimuth_deg, others_s in ((60, (4, 11)), (200, (8, 14)), (300, (0, 5.5)), (300, (12, 14))):
        assert level_db(at(streams, azimuth_deg), *others_s) < level_db(microphone, *others_s) - 25


def test_pieces_follow_each_other_and_come_within_150_ms():
    ends, late = {}, 0
    for came_s, voice in split(turns(), block=160)[1]:
        start = round(voice.stream_time * RATE)
        assert start >= ends.get(voice.id, 0)
        ends[voice.id] = start + len(voice.samples)
        late += came_s - voice.stream_time > 0.1361
    assert late <= 4 * 6  # the first words of four arrivals


def test_no_piece_depends_on_later_audio_or_on_the_blocks():
    whole, early = (
        [voice for came_s, voice in split(samples, block=block)[1] if came_s <= 6.5]
        for samples, block in ((turns()[: 8 * RATE], 50_000), (turns()[:104_000], 333))
    )
    assert len(whole) == len(early) > 50
    assert all(a[:2] == b[:2] and np.array_equal(a.samples, b.samples) for a, b in zip(whole, early, strict=True))


def test_nothing_clicks_when_people_join_walk_and_leave():
    talkers = (Talker(40, ((1, 9),), end_azimuth_deg=110), Talker(250, ((2, 3),)))
    samples = render(Scene(10, talkers, rt60_s=0.2), RING)
    spectra = np.fft.rfft(samples, axis=0)
    spectra[len(spectra) * 5 // 8 :] = 0  # a click would fill the band that is now empty
    streams, _ = split(np.fft.irfft(spectra, axis=0))
    assert len(streams) >= 2
    for stream in streams.values():
        frames = np.lib.stride_tricks.sliding_window_view(stream, 256)[::64] * np.hanning(256)
        magnitudes = np.abs(np.fft.rfft(frames))
        assert magnitudes[:, 104:].max() < 1e-3 * magnitudes.max()
    assert all(level_db(at(streams, 110), start_s, start_s + 1) > -38 for start_s in range(4, 9))


def test_an_ignored_zone_gets_no_stream_and_stays_out_of_the_others():
    streams, pieces = split(turns(), zones=[Zone("door", 270, 330, ignore=True)])
    assert len({voice.id for _, voice in pieces}) == len(streams) == 2
    assert all(level_db(stream, 8, 11) < level_db(turns()[:, 0], 8, 11) - 25 for stream in streams.values())


def test_the_far_end_gets_no_stream():
    array = replace(RING, channels=(0, 1, 2, 3), playback_channels=(4,))
    samples = render(Scene(10, (Talker(270), Talker(60, ((4, 7),))), rt60_s=0.2), array)
    samples[:, 4] = speech(0, 10)
    (stream,) = split(samples, array)[0].values()
    dry, span = speech(1, 3), slice(4 * RATE, 7 * RATE)
    assert sdr_db(stream[span], dry) > sdr_db(samples[span, 0], dry) + 3
    assert level_db(stream, 8, 10) < level_db(samples[:, 0], 8, 10) - 25


def test_faults_in_the_audio_leave_the_voice_finite_and_in_place():
    samples = one_talker()
    samples[4 * RATE :, 2] = 0
    samples[5 * RATE : 5 * RATE + 500] = np.nan
    pipeline, voices = Pipeline(RING), []
    Separator(pipeline, voices.append)
    pipeline.push(samples[: 7 * RATE])
    pipeline.skip(5001)
    pipeline.push(samples[7 * RATE + 5001 :])
    assert all(np.abs(voice.samples).max() < 1 for voice in voices)
    last = np.concatenate([voice.samples for voice in voices[-10:]])
    expected = samples[round(voices[-10].stream_time * RATE) :].mean(axis=1)[: len(last)]
    assert np.corrcoef(last, expected)[0, 1] > 0.9
