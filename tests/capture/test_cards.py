"""Sound cards, which a test machine hasn't got. A stand-in for PortAudio lists them and refuses what they would."""

import threading
import time
from contextlib import contextmanager
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from srccount_rt import device
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.capture import pulse
from srccount_rt.capture.inputs import Tracker, find_input, list_inputs
from srccount_rt.capture.live_buffer import LiveBuffer
from srccount_rt.capture.portaudio import Unavailable, sounddevice
from srccount_rt.capture.stream import plan_for
from srccount_rt.cli.devices import command as devices_command
from srccount_rt.errors import InputError, SrccountError
from tests.helpers import RING, wait_until

RESPEAKER = "ReSpeaker 4 Mic Array (UAC1.0): USB Audio"


@pytest.fixture
def cards(monkeypatch):
    """A list of (name, channels, rate[, host API]). A card opens only with all its channels and at its one rate."""
    plugged = []

    def check(device, channels, samplerate):
        if (channels, samplerate) != plugged[device][1:3]:
            raise sounddevice.PortAudioError("Invalid sample rate", -9997)

    class InputStream:
        def __init__(self, device, channels, samplerate, blocksize, latency, dtype, callback, finished_callback):
            check(device, channels, samplerate)
            self.samplerate, self._card, self._callback = samplerate, plugged[device], callback
            self._finished = finished_callback
            self._block, self._closed = np.tile(np.arange(channels, dtype=dtype), (blocksize, 1)), False

        @property
        def active(self):
            return self._card in plugged and not self._closed

        def start(self):
            threading.Thread(target=self._run, daemon=True).start()

        def close(self):
            self._closed = True

        def _run(self):
            while self.active and "frozen" not in self._card[0]:
                self._callback(self._block, len(self._block), None, SimpleNamespace(input_overflow=False))
                time.sleep(0.9 * len(self._block) / self.samplerate)
            if not self.active:
                self._finished()

    def host_of(index):
        return (*plugged[index], "ALSA")[3]

    def query_devices():
        keys = ("index", "hostapi", "name", "max_input_channels", "default_samplerate")
        return [dict(zip(keys, (index, index, *card[:3]), strict=True)) for index, card in enumerate(plugged)]

    def query_hostapis(index):
        first = next(other for other in range(len(plugged)) if host_of(other) == host_of(index))
        return {"name": host_of(index), "default_input_device": first}

    monkeypatch.setattr(sounddevice, "InputStream", InputStream)
    monkeypatch.setattr(sounddevice, "check_input_settings", check)
    monkeypatch.setattr(sounddevice, "query_devices", query_devices)
    monkeypatch.setattr(sounddevice, "query_hostapis", query_hostapis)
    for restart in ("_terminate", "_initialize"):
        monkeypatch.setattr(sounddevice, restart, lambda: None)
    monkeypatch.setattr(sounddevice, "_initialized", 1)
    monkeypatch.setattr(pulse, "sources", dict)
    monkeypatch.setattr(pulse, "route_of", lambda tag: None)
    monkeypatch.setattr(device, "RETRY_S", 0.05)
    return plugged


@pytest.mark.parametrize("rate_hz", [16000, 44100, 48000])
def test_a_card_is_opened_with_all_its_channels_at_its_own_rate(cards, rate_hz):
    cards.append(("Interface (hw:1,0)", 8, rate_hz))
    take = device.record("interface", Array(positions_m=RING.positions_m, channels=(3, 2, 1, 0)), 0.05)
    assert take.rate_hz == rate_hz
    assert np.array_equal(take.samples, np.tile(np.arange(8), (rate_hz // 20, 1)))


def test_a_recognised_card_gets_its_preset(cards):
    cards.append((f"{RESPEAKER} (hw:2,0)", 6, 16000))
    assert device.record(0, None, 0.01).array.name == "respeaker-usb-v2"


@pytest.mark.parametrize(
    ("name", "channels", "chosen", "cure"),
    [
        (RESPEAKER, 1, None, "6-channel firmware"),
        (RESPEAKER, 6, "triangle", "--array respeaker-usb-v2"),
        ("seeed-8mic-voicecard", 8, None, "respeaker-4-linear or --array respeaker-6-circular"),
        ("Unknown array", 6, None, "`channels`"),
        ("Laptop", 2, None, "found 2 channels"),
    ],
)
def test_a_card_never_gets_a_geometry_that_it_visibly_lacks(cards, name, channels, chosen, cure):
    cards.append((f"{name} (hw:2,0)", channels, 16000))
    with pytest.raises(InputError, match=cure):
        device.record(name, chosen and load_array(chosen), 0.01)


@pytest.mark.parametrize("chosen", [None, "respeaker-usb-v2"])
def test_a_stereo_default_input_means_that_the_array_is_absent(cards, chosen):
    cards.append(("Laptop (hw:0,0)", 2, 48000))
    with pytest.raises(InputError, match="Plug the array in") as refusal:
        device.record(None, chosen and load_array(chosen), 0.01)
    assert "firmware" not in str(refusal.value)


@pytest.mark.parametrize(("labels", "may_be_firmware"), [("front-left,front-right,lfe", False), ("mono", True)])
def test_a_profile_that_hides_channels_is_not_taken_for_the_firmware(cards, monkeypatch, labels, may_be_firmware):
    card = "usb-SEEED_ReSpeaker_4_Mic_Array__UAC1.0_-00"
    source = pulse.Source(f"alsa_input.{card}.analog-surround-21", "", 16000, tuple(labels.split(",")), False, True, "")
    monkeypatch.setattr(pulse, "sources", lambda: {"50": source})
    with pytest.raises(InputError) as refusal:
        device.record("ReSpeaker", None, 0.01)
    for said in (str(refusal.value), CliRunner().invoke(devices_command).stdout):
        assert f"pactl set-card-profile alsa_card.{card} pro-audio" in said
        assert ("firmware" in said) == may_be_firmware


@pytest.mark.parametrize(
    ("name", "channels", "preset"),
    [
        ("Microphone Array (Azure Kinect Microphone Array)", 7, "azure-kinect"),
        ("Echo Cancelling Speakerphone (reSpeaker XVF3800 4-Mic Array)", 6, "respeaker-xvf3800"),
    ],
)
def test_on_windows_an_array_is_known_by_its_whole_name_and_opened_through_wasapi(cards, name, channels, preset):
    cards += [(name[:31], channels, 44100, "MME"), (name, 2, 44100, "Windows DirectSound")]
    cards += [(name, channels, 48000, "Windows WASAPI"), (f"{name} [Loopback]", 2, 48000, "Windows WASAPI")]
    for wanted, index in [(None, 2), (name, 2), (name[:31], 2), (name[:10], 2), (0, 0)]:
        plan = plan_for(find_input(wanted, list_inputs()), None)
        assert (plan.input.index, plan.array.name) == (index, preset)


def test_a_portaudio_that_cannot_start_is_tried_until_it_can(cards, monkeypatch):
    def start():
        if not cards:
            raise sounddevice.PortAudioError("Error initializing PortAudio: Unanticipated host error", -9999)

    monkeypatch.setattr(sounddevice, "_initialized", 0)
    monkeypatch.setattr(sounddevice, "_initialize", start)
    with capturing("Array") as news:
        assert "needs a sound server" in news.get(timeout=60).detail
        cards.append(("Array (hw:1,0)", 3, 16000))
        assert wait_until(lambda: isinstance(news.get(timeout=60), LiveBuffer))


def test_a_long_wait_takes_few_scans_but_a_new_source_gets_one_at_once(cards, monkeypatch):
    seconds, scans_s = [0], []

    def wait(_):
        seconds[0] += 1
        return seconds[0] > 3600

    monkeypatch.setattr(device, "forget_devices", lambda: scans_s.append(seconds[0]))
    monkeypatch.setattr(device, "fingerprint", lambda: seconds[0] >= 3590)
    device.capture("absent", None, None, bool, SimpleNamespace(wait=wait, is_set=lambda: seconds[0] > 3600))
    assert scans_s[:10] == list(range(1, 11)) and scans_s[-11:] == list(range(3590, 3601))
    assert len(scans_s) < 200 and max(np.diff(scans_s)) <= 61


def test_recording_from_a_frozen_card_ends_with_the_reason(cards):
    cards.append(("frozen (hw:0,0)", 3, 16000))
    with pytest.raises(SrccountError, match="gives no audio"):
        device.record("frozen", None, 1)


def test_a_name_must_fit_one_input(cards):
    cards += [("Array (hw:1,0)", 3, 16000), ("Array (hw:2,0)", 3, 16000)]
    assert find_input("hw:2", list_inputs()).index == 1
    with pytest.raises(InputError, match=r"fits 2 inputs.*hw:1,0.*hw:2,0"):
        find_input("array", list_inputs())
    with pytest.raises(Unavailable, match="srccount devices"):
        find_input("\x1b[2J", list_inputs())


def test_an_unplugged_card_is_not_replaced_by_its_twin(cards):
    cards += [("Array (hw:1,0)", 3, 16000), ("Array (hw:2,0)", 3, 16000)]
    tracker = Tracker(0)
    tracker.keep(tracker.find())
    del cards[0]
    with pytest.raises(Unavailable):
        tracker.find()


@contextmanager
def capturing(wanted, playback=None):
    news, stopping = SimpleQueue(), threading.Event()
    thread = threading.Thread(target=device.capture, args=(wanted, playback, None, news.put, stopping), daemon=True)
    thread.start()
    try:
        yield news
    finally:
        stopping.set()
        thread.join()


def test_a_card_chosen_by_index_is_found_again_by_name(cards):
    def next_of(test):
        return next(item for item in iter(lambda: news.get(timeout=60), None) if test(item))

    cards.append((f"{RESPEAKER} (hw:1,0)", 6, 16000))
    with capturing("0") as news:
        first = news.get(timeout=60)
        cards[:] = [("Webcam (hw:1,0)", 3, 16000)]
        assert [news.get(timeout=60).code for _ in range(3)] == ["device_missing"] * 3
        assert first.closed
        cards.append((f"{RESPEAKER} (hw:2,0)", 1, 16000))
        assert "firmware" in next_of(lambda problem: problem.code == "wrong_device").detail
        cards[1] = (f"{RESPEAKER} (hw:3,0)", 6, 48000)
        again = next_of(lambda item: isinstance(item, LiveBuffer))
        assert (again.array.name, again.rate_hz) == ("respeaker-usb-v2", 48000)


def test_devices_lists_channels_rates_and_presets(cards):
    assert "No audio input" in CliRunner().invoke(devices_command).stderr
    cards += [(f"{RESPEAKER} (hw:1,0)", 6, 16000), (f"{RESPEAKER} (hw:2,0)", 1, 48000), ("New\x1b (hw:3,0)", 7, 48000)]
    _, raw, processed, unknown = CliRunner().invoke(devices_command).stdout.splitlines()
    assert raw.split()[-3:] == ["6", "16000", "respeaker-usb-v2"]
    assert "6-channel firmware" in processed
    assert unknown.endswith("by channels alone: azure-kinect") and "\x1b" not in unknown


def test_the_array_is_not_taken_for_its_own_playback_reference(cards):
    cards.append(("Array (hw:1,0)", 3, 16000))
    with capturing("Array", "hw:1") as news:
        buffer = news.get(timeout=60)
        assert "the array itself" in wait_until(lambda: buffer.problems)[0].detail


@pytest.mark.parametrize(
    ("labels", "on_pulseaudio", "on_pipewire"),
    [
        ("front-left,front-right,aux0", True, False),
        ("aux0,aux1,aux2", False, True),
        ("front-left,front-right,rear-left,rear-right", True, True),
        ("front-left,front-right,front-center,lfe,rear-left,rear-right", False, False),
    ],
)
def test_only_labels_that_a_server_passes_unchanged_are_trusted(labels, on_pulseaudio, on_pipewire):
    source = pulse.Source("array", "", 16000, tuple(labels.split(",")), is_monitor=False, is_pipewire=False, module="1")
    assert (source.keeps_order, source._replace(is_pipewire=True).keeps_order) == (on_pulseaudio, on_pipewire)
