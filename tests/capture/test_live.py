"""The service on virtual devices, through PortAudio, ALSA and a real PulseAudio server."""

import importlib.util
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from srccount_rt.arrays.files import load_array
from srccount_rt.messages import Estimate, Status
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from srccount_rt.simulation.voices import speech
from tests.helpers import RING, SRCCOUNT, near, srccount, wait_until, write_array, write_wav
from tools.rig.live import Running, SoundServer, end

TRIANGLE = load_array()


@pytest.fixture
def server():
    with SoundServer() as server:
        yield server


def talk(folder, *azimuths_deg, array=TRIANGLE, rate_hz=16000, noises=()):
    """Long enough for a first start on a busy machine."""
    samples = render(Scene(10, tuple(map(Talker, azimuths_deg)), noises), array, rate_hz)
    return write_wav(folder / f"talk{azimuths_deg[0]}.wav", np.tile(samples, (12, 1)), rate_hz)


def hears(*azimuths_deg, window_s=1):
    def test(estimate):
        found = sorted(source.azimuth_deg for source in estimate.sources)
        enough = estimate.window_s >= window_s and len(found) == len(azimuths_deg)
        return enough and all(map(near, found, sorted(azimuths_deg)))

    return test


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def counts_since(run, message):
    return [later.count for later in run.heard[run.heard.index(message) :] if isinstance(later, Estimate)]


def test_two_voices_played_by_loopback_come_out_of_the_socket(server, tmp_path):
    short = write_wav(tmp_path / "two voices.wav", render(Scene(3, (Talker(50), Talker(200))), TRIANGLE))
    with subprocess.Popen([*SRCCOUNT, "loopback", short], env=server.env, stdout=subprocess.PIPE, text=True) as loop:
        server.callback(end, loop)
        try:
            _, _, *advice = loop.stdout.readline().split()
            with Running(*advice, env=server.env) as run:
                run.estimate(hears(50, 200, window_s=4))  # longer than the file, which repeats
                listing = srccount("devices", env=server.env).stdout
                taken = srccount("loopback", short, env=server.env)
                assert run.stop(signal.SIGINT) == 0
        finally:
            loop.terminate()
    assert loop.returncode == 0
    assert "srccount" not in server.pactl("list", "short", "sinks")
    assert any("srccount.monitor" in line and "triangle" in line for line in listing.splitlines())
    assert taken.returncode == 1 and "--name" in taken.stderr
    numbers = [message.seq for message in run.heard if isinstance(message, Estimate)]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_loopback_refuses_what_it_cannot_do_and_fails_if_the_server_goes(server, tmp_path):
    file = write_wav(tmp_path / "moment.wav", np.zeros((800, 3)))
    assert srccount("loopback", file, "--name", "a rate=1", env=server.env).returncode == 2
    with subprocess.Popen([*SRCCOUNT, "loopback", file, "--once"], env=server.env, stdout=subprocess.PIPE) as unheard:
        unheard.stdout.readline()
        end(server.daemon)
        assert unheard.wait(60) == 1  # after it has waited for a listener
    serverless = srccount("loopback", file, env=server.env)
    assert serverless.returncode == 1 and "pulseaudio --start" in serverless.stderr


LISTEN = """
import sys, threading, queue
import numpy as np
from srccount_rt.device import capture
from srccount_rt.messages import Problem

news, blocks = queue.SimpleQueue(), []
arguments = "srccount.monitor", None, None, news.put, threading.Event()
threading.Thread(target=capture, args=arguments, daemon=True).start()
while isinstance(buffer := news.get(), Problem):
    print(flush=True)
while not buffer.closed:
    buffer.wait(1, 1)
    blocks += [chunk.samples] if (chunk := buffer.read()) else []
np.save(sys.argv[1], np.concatenate(blocks))
"""


def test_a_waiting_listener_gets_what_loopback_plays_from_the_first_sample_to_the_last(server, tmp_path):
    samples = np.random.default_rng(0).integers(1, 2**15, (5000, 3), np.int16)
    samples.tofile(tmp_path / "scene.raw")
    call = [sys.executable, "-c", LISTEN, tmp_path / "heard.npy"]
    listener = server.enter_context(subprocess.Popen(call, env=server.env, stdout=subprocess.PIPE))
    server.callback(end, listener)
    listener.stdout.readline()
    played = srccount("loopback", tmp_path / "scene.raw", "--raw", "16000:3:s16le", "--once", env=server.env)
    assert (played.returncode, listener.wait(60)) == (0, 0)
    assert not server.pactl("list", "short", "sinks")
    heard = np.load(tmp_path / "heard.npy")
    assert np.array_equal(heard[heard.any(axis=1)] * 2**15, samples)


def test_an_alias_that_hides_its_channels_needs_an_array(server):
    server.plug("wide", 6)
    server.define("first_three", 'type plug slave { channels 6 pcm { type pulse device "wide.monitor" } }')
    refused = srccount("run", "--device", "first_three", "--bind", "tcp://127.0.0.1:*", env=server.env)
    assert refused.returncode == 2 and "how many channels" in refused.stderr and "--array" in refused.stderr
    with Running("--device", "first_three", "--array", "triangle", env=server.env) as run:
        run.logged("as triangle: 3 channels")


def test_a_portaudio_that_fails_as_it_is_imported_is_explained(server, tmp_path):
    source = Path(importlib.util.find_spec("sounddevice").origin).read_text()
    (tmp_path / "sounddevice.py").write_text(source.replace("_lib.Pa_Initialize()", "_lib.paInternalError"))
    path = f"{tmp_path}:{server.env.get('PYTHONPATH', '')}"
    refused = srccount("devices", env=server.env | {"PYTHONPATH": path})
    assert refused.returncode and "PortAudio can't start" in refused.stderr and "pulseaudio --start" in refused.stderr


RECORD = """
import numpy as np
from srccount_rt.device import record
from srccount_rt.arrays.geometry import Array
for count in {counts}:
    array = Array(positions_m=[[0.01 * place, 0] for place in range(count)])
    assert np.array_equal(record(f"n{{count}}.", array, 0.2).samples[-1] * 2**15, np.arange(count) + 1), count
"""


def test_samples_arrive_unchanged_and_in_the_order_of_their_channels(server, tmp_path):
    counts = (2, 3, 4, 5, 6, 7, 8, 16)
    for count in counts:
        server.plug(f"n{count}", count, 8000)
        steady = np.tile(np.arange(1, count + 1, dtype=np.int16), (8000 * 60, 1))
        server.play(f"n{count}", write_wav(tmp_path / f"{count}.wav", steady, 8000))
    wait_until(lambda: server.pactl("list", "short", "sinks").count("RUNNING") == len(counts))
    subprocess.run([sys.executable, "-c", RECORD.format(counts=counts)], env=server.env, check=True)


@pytest.mark.parametrize("rate_hz", [44100, 48000])
def test_a_device_at_another_rate_is_opened_at_that_rate_and_its_hiss_is_no_talker(server, tmp_path, rate_hz):
    server.plug("array", 4, rate_hz)
    hiss = Noise(200, level_db=-30, band_hz=(8200, 20000))
    server.play("array", talk(tmp_path, 60, array=RING, rate_hz=rate_hz, noises=(hiss,)))
    with Running("--array", write_array(tmp_path / "ring.toml"), env=server.env) as run:  # the default input
        run.estimate(hears(60))
        assert f"4ch {rate_hz}Hz" in server.pactl("list", "short", "source-outputs")
        watchers = psutil.Process(run.process.pid).children(recursive=True)
    heard = [source for message in run.heard if isinstance(message, Estimate) for source in message.sources]
    assert not any(near(source.azimuth_deg, 200) for source in heard)
    wait_until(lambda: not any(map(is_alive, watchers)))  # the service was killed, and leaves nothing behind


def test_an_unplugged_array_is_not_replaced_and_is_found_again_under_another_index(server, tmp_path):
    server.define("elsewhere", 'type pulse device "other.monitor"')
    server.define("ours", 'type pulse device "array.monitor"')
    with Running("--device", "ours", env=server.env) as run:
        unknown = run.status("no_device", problem="device_missing")
        assert (unknown.array, unknown.device) == (None, None)
        server.plug("array")
        run.status("no_signal")
        player = server.play("array", talk(tmp_path, 60))
        before = run.estimate(hears(60))

        server.plug("other")  # where the server moves our stream
        server.play("other", talk(tmp_path, 200))
        server.unplug("array")
        end(player)
        gone = run.status("no_device", problem="device_moved")
        run.status("no_device", problem="device_missing")
        assert counts_since(run, gone) == [None]

        server.plug("array")
        server.play("array", talk(tmp_path, 60))
        after = run.estimate(hears(60))
        assert run.stop() == 0
    for status in (gone, run.heard[-1]):
        assert status.array.name == "triangle" and status.device.startswith("ours (")
    assert (after.run_id, after.sources[0].id) == (before.run_id, before.sources[0].id)
    assert after.stream_time - before.stream_time == pytest.approx(after.time - before.time, abs=0.5)


def test_a_suspended_service_counts_what_it_lost_and_catches_up(server, tmp_path):
    server.plug("array")
    server.play("array", talk(tmp_path, 60))
    with Running("--device", "array", env=server.env) as run:
        before = run.estimate(hears(60))
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        run.process.send_signal(signal.SIGCONT)
        resumed_s = time.time()
        assert run.status("degraded", problem="overrun").dropped_frames > 8000
        after = run.estimate(lambda estimate: hears(60)(estimate) and estimate.time > max(resumed_s, time.time() - 0.3))
    assert after.stream_time - before.stream_time == pytest.approx(after.time - before.time, abs=0.5)
    assert max(count or 0 for count in counts_since(run, before)) == 1
    assert "no_device" not in [message.state for message in run.heard if isinstance(message, Status)]


def test_a_frozen_server_is_reported_outlasted_and_no_bar_to_stopping(server, tmp_path):
    server.plug("array")
    server.play("array", talk(tmp_path, 60))
    with Running("--device", "array.monitor", env=server.env) as run:
        run.estimate(hears(60))
        server.daemon.send_signal(signal.SIGSTOP)
        frozen = run.status("no_device", problem="device_frozen")
        run.status("no_device")
        assert counts_since(run, frozen) == [None]
        server.daemon.send_signal(signal.SIGCONT)
        run.estimate(hears(60))
        server.daemon.send_signal(signal.SIGSTOP)
        run.status("no_device")
        assert run.stop() == 0


def test_a_source_that_cannot_be_the_array_is_refused_and_the_cure_works(server, tmp_path):
    server.plug("seeed-8mic-voicecard", 8)
    server.plug("labelled", channel_map=("aux0", "aux1", "aux2"))
    for name, cure in [("seeed", "Say which"), ("labelled", "module-remap-source")]:
        refused = srccount("run", "--device", name, "--bind", "tcp://127.0.0.1:*", env=server.env)
        assert refused.returncode == 2 and cure in refused.stderr
    server.pactl(*refused.stderr.splitlines()[-1].split()[1:])
    server.play("labelled", talk(tmp_path, 60))
    with Running("--device", "array", env=server.env) as run:
        run.estimate(hears(60))


def test_the_loudspeaker_is_not_counted_while_a_second_input_gives_its_reference(server, tmp_path):
    """One sink carries the microphones and the clean far end, so that the two inputs made from it are in step."""
    microphones = render(Scene(10, (Talker(270, voice=0), Talker(60, voice=1))), TRIANGLE)
    both = np.tile(np.column_stack([microphones, speech(0, 10)]), (12, 1))
    server.plug("both", 4, channel_map=("front-left", "front-right", "aux0", "aux1"))
    server.play("both", write_wav(tmp_path / "both.wav", both))
    remap = "load-module module-remap-source master=both.monitor remix=no source_name={} channels={} "
    remap += "master_channel_map={} channel_map={}"
    server.pactl(*remap.format("array", 3, *["front-left,front-right,aux0"] * 2).split())
    with Running("--device", "array", "--playback-device", "far_end", env=server.env) as run:
        run.status("degraded", problem="no_playback_reference")
        run.estimate(hears(60, 270))
        server.pactl(*remap.format("far_end", 1, "aux1", "mono").split())
        run.status("ok")
        run.estimate(hears(60))
