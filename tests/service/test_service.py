"""The service's conduct, on replayed files."""

import os
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from queue import SimpleQueue

import numpy as np
import pytest
import zmq

from srccount_rt.arrays.files import load_array
from srccount_rt.capture.live_buffer import LiveBuffer
from srccount_rt.client import subscribe
from srccount_rt.config import Config
from srccount_rt.errors import SrccountError
from srccount_rt.messages import Estimate, Problem, Status
from srccount_rt.pipeline import Pipeline
from srccount_rt.service import supervisor as service
from srccount_rt.service import worker
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.transport.publisher import Publisher
from tests.helpers import free_port, near, srccount, write_wav
from tools.rig.live import Running

TRIANGLE = load_array()
WITHOUT_PORTAUDIO = "import sys; sys.modules['sounddevice'] = None; from srccount_rt.cli import main; main()"


@pytest.fixture(scope="module")
def long_talk(tmp_path_factory):
    samples = np.tile(render(Scene(10, (Talker(60),)), TRIANGLE), (6, 1))
    return write_wav(tmp_path_factory.mktemp("talk") / "talk.wav", samples)


def of_kind(kind, messages):
    return [message for message in messages if isinstance(message, kind)]


def test_a_file_is_replayed_without_portaudio_as_the_pipeline_hears_it(tmp_path):
    samples = render(Scene(2.05, (Talker(60),)), TRIANGLE)
    config = tmp_path / "room.toml"
    config.write_text('room = "attic"\ndevice = "unused"\n[[zones]]\nname = "desk"\nfrom_deg = 30\nto_deg = 90\n')
    file, metrics = write_wav(tmp_path / "talk.wav", samples, subtype="FLOAT"), f"127.0.0.1:{free_port()}"
    arguments = ["--file", file, "--config", config, "--room", "Büro 2", "--metrics", metrics]
    with Running(*arguments, command=[sys.executable, "-c", WITHOUT_PORTAUDIO]) as run:
        run.estimate(lambda estimate: estimate.seq >= 1)
        page = urllib.request.urlopen(f"http://{metrics}/metrics").read().decode()
        run.status("stopped")
        assert run.process.wait(60) == 0
    offline, last = Pipeline(), of_kind(Estimate, run.heard)[-1]
    expected = (offline.push(samples) + offline.finish())[-1]
    assert (last.stream_time, last.room, last.sources[0].zone) == (2.05, "Büro 2", "desk")
    assert [source.azimuth_deg for source in last.sources] == [source.azimuth_deg for source in expected.sources]
    assert all(status.zones[0].name == "desk" for status in of_kind(Status, run.heard))
    assert 'srccount_processing_seconds_count{room="Büro 2"} 0.0' not in page and "srccount_processing" in page


def test_bare_samples_are_replayed_and_every_status_names_the_chosen_array(tmp_path):
    render(Scene(0.5, (Talker(60),)), TRIANGLE, 11025).astype("<f4").tofile(tmp_path / "talk.raw")
    with Running("--file", tmp_path / "talk.raw", "--raw", "11025:3:f32le", "--array", "triangle") as run:
        run.status("stopped")
    assert of_kind(Estimate, run.heard)[-1].stream_time == pytest.approx(0.5, abs=1e-3)
    assert {(status.array.name, status.device) for status in of_kind(Status, run.heard)} == {("triangle", None)}


def test_absent_stalled_and_departed_subscribers_do_no_harm(long_talk):
    with Running("--file", long_talk) as run, zmq.Context() as context, context.socket(zmq.SUB) as stalled:
        run.estimate()
        with subscribe(run.endpoint) as fleeting:
            assert fleeting.receive(60)
        stalled.linger, stalled.rcvhwm, stalled.rcvbuf = 0, 1, 1024
        stalled.subscribe(b"")
        stalled.connect(run.endpoint)
        taken = srccount("run", "--file", long_talk, "--bind", run.endpoint)
        with subscribe(run.endpoint) as late:
            heard = [late.receive(60) for _ in range(15)]
        assert run.stop() == 0
    for kind in (Status, Estimate):
        numbers = [message.seq for message in of_kind(kind, heard)]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert taken.returncode == 1 and run.endpoint in taken.stderr


def test_with_no_writable_cache_it_compiles_says_so_and_still_stops_at_a_signal(long_talk):
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": f"{long_talk}/cache"}
    with Running("--device", "absent", env=os.environ | nowhere) as run:
        run.logged("Compiling")
        run.status("starting")
        assert run.stop(signal.SIGINT) == 0
        assert "Traceback" not in run.log()
    assert {message.state for message in run.heard} == {"starting", "stopped"}  # it never looked for the device


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--file", "absent.wav"], "absent.wav"),
        (["--file", "a.wav", "--device", "b"], "--device"),
        (["--raw", "16000:3:s16le"], "--file"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_compiled(arguments, named):
    refused = srccount("run", *arguments, "--bind", "tcp://127.0.0.1:*")
    assert refused.returncode == 2 and named in refused.stderr and len(refused.stderr.splitlines()) <= 2


class Recorder(Publisher):
    """Keeps what it publishes, and stops the service once `enough` holds for that."""

    def __init__(self, file, enough=lambda heard: False):
        super().__init__("tcp://127.0.0.1:*")
        self.heard, self._enough = [], enough
        self.service = service.Service(Config(), self, file=file)

    def publish(self, message):
        super().publish(message)
        self.heard.append(message)
        if self._enough(self.heard):
            self.service.stop()


def disturb(monkeypatch, disturbance):
    """Call this before each push of live audio after its first half second."""

    class Disturbed(worker.Stages):
        def push(self, samples):
            if self.frames > 0.5 * self.rate_hz:
                disturbance(len(samples) / self.rate_hz)
            return super().push(samples)

    monkeypatch.setattr(worker, "Stages", Disturbed)


def codes(messages):
    return {problem.code for status in of_kind(Status, messages) for problem in status.problems}


def test_a_fault_in_the_worker_ends_the_service_and_is_published(monkeypatch, long_talk):
    disturb(monkeypatch, lambda _: 1 / 0)
    with Recorder(long_talk) as recorder, pytest.raises(ZeroDivisionError):
        recorder.service.run()
    assert (recorder.heard[-1].state, recorder.heard[-1].problems[0].code) == ("stopped", "fault")


def test_a_hung_worker_voids_the_count_and_then_ends_the_service(monkeypatch, long_talk):
    released = threading.Event()

    def hang(_):
        if not released.is_set():  # the worker outlives this test, and must not patch the next one's service
            monkeypatch.setattr(service, "TICK_S", 0.001)
        released.wait()

    disturb(monkeypatch, hang)
    with Recorder(long_talk) as recorder, pytest.raises(SrccountError, match="no audio was processed"):
        recorder.service.run()
    released.set()
    assert "stalled" in codes(recorder.heard)
    assert of_kind(Estimate, recorder.heard)[-1].count is None
    assert [status.state for status in of_kind(Status, recorder.heard)][-2:] == ["no_signal", "stopped"]


def test_a_worker_that_fell_behind_says_so_and_catches_up_with_fewer_estimates(monkeypatch, long_talk):
    stalls_s = [1.0]
    disturb(monkeypatch, lambda _: time.sleep(stalls_s.pop()) if stalls_s else None)

    def caught_up(heard):
        return isinstance(heard[-1], Estimate) and heard[-1].stream_time > 2 and time.time() - heard[-1].time < 0.2

    with Recorder(long_talk, caught_up) as recorder:
        recorder.service.run()
    estimates = of_kind(Estimate, recorder.heard)
    assert "behind" in codes(recorder.heard)
    assert [estimate.seq for estimate in estimates] == list(range(len(estimates)))
    assert len(estimates) <= round(10 * estimates[-1].stream_time) - 5
    assert near(estimates[-1].sources[0].azimuth_deg, 60)


def test_a_machine_that_is_too_slow_drops_audio_rather_than_lag(monkeypatch, long_talk):
    monkeypatch.setattr("srccount_rt.capture.live_buffer.MOST_BACKLOG_S", 0.5)
    disturb(monkeypatch, lambda seconds: time.sleep(2 * seconds))
    with Recorder(long_talk, lambda heard: "overrun" in codes(heard)) as recorder:
        recorder.service.run()
    assert recorder.heard[-1].dropped_frames > 0


def test_a_device_that_returns_in_another_format_carries_on_the_time_and_reuses_no_id():
    updates, estimates = SimpleQueue(), []
    working = worker.Worker(Config(), updates.put)
    ready = threading.Event()
    threading.Thread(target=working.run, args=(TRIANGLE, ready.set), daemon=True).start()
    assert ready.wait(120)
    for azimuth_deg, rate_hz in [(60, 16000), (200, 48000)]:
        buffer, samples = (
            LiveBuffer(TRIANGLE, rate_hz, 3),
            render(Scene(1.5, (Talker(azimuth_deg),)), TRIANGLE, rate_hz),
        )
        buffer.write(samples)
        buffer.close()
        working.inbox.put(buffer)
        working.inbox.put(Problem("device_missing", ""))
        sent = iter(lambda: updates.get(timeout=60).counted, ...)
        estimates.append(next(estimate for estimate in sent if estimate and estimate.window_s == 1.5))
    working.inbox.put(None)
    (first,), (second,) = (estimate.sources for estimate in estimates)
    assert near(first.azimuth_deg, 60) and near(second.azimuth_deg, 200) and second.id > first.id
    assert estimates[1].stream_time > estimates[0].stream_time


LOOPS_LOADED_LATE = """
import sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from srccount_rt import Pipeline, load_array
from srccount_rt.config import Config
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.service.worker import Worker

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("srccount_rt")]
    loops = [value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)]
    return {(loop.__name__, signature) for loop in loops for signature in loop.signatures}

for mode in ("room", "paper"):
    worker = Worker(Config(mode=mode), print)
    for name, rate_hz in [("playstation-eye", 16000), ("triangle", 8000), ("respeaker-6-circular", 44100)]:
        array = load_array(name)
        worker.prepare(array, rate_hz)
        when_ready = loaded()
        samples = render(Scene(3, (Talker(60),)), array, rate_hz)
        samples[rate_hz:, list(array.playback_channels)] = samples[rate_hz:, :1]
        pipeline = Pipeline(array, mode=mode, rate_hz=rate_hz)
        pipeline.push(samples)
        pipeline.skip(2 * rate_hz)
        samples[:, 1], samples[100] = 0, np.nan
        pipeline.push(samples)
        assert loaded() == when_ready, loaded() - when_ready
"""


def test_nothing_is_left_to_compile_once_audio_is_opened():
    subprocess.run([sys.executable, "-c", LOOPS_LOADED_LATE], check=True)
