"""`srccount analyze`, as a user calls it."""

import csv
import io
import os
import pty
import re
import shutil
import signal
import subprocess

import numpy as np
import psutil
import pytest
import soundfile

from srccount_rt.arrays.files import all_presets, load_array
from srccount_rt.pipeline import Pipeline, warm_up
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from tests.helpers import RING, SRCCOUNT, json_lines, near, one_talker, srccount, wait_until, write_array, write_wav

ZONES = 'array = "ring.toml"\n[[zones]]\nname = "=lectern $x$"\nfrom_deg = 350\nto_deg = 90\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyze")
    write_array(folder / "ring.toml")
    (folder / "zones.toml").write_text(ZONES)
    write_wav(folder / "one.wav", one_talker())
    write_wav(folder / "two.wav", render(Scene(10.05, (Talker(60, ((1, 4),)), Talker(200, ((6, 9),)))), RING))
    write_wav(folder / "long.wav", np.tile(one_talker(), (30, 1)))
    warm_up(array=RING)  # or the first test's command would say that it is compiling
    return folder


@pytest.fixture
def analyze(folder):
    def analyze(*arguments, status=0, **options):
        array = () if {"--array", "--config"} & set(arguments) else ("--array", "ring.toml")
        done = srccount("analyze", *array, *arguments, cwd=folder, **options)
        assert done.returncode == status, done.stderr
        return done

    return analyze


def start(folder, *arguments, **options):
    call = [*SRCCOUNT, "analyze", "--array", "ring.toml", *arguments]
    return subprocess.Popen(call, cwd=folder, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


def last_estimates(jsonl):
    return {message["file"]: message for message in json_lines(jsonl) if message["type"] == "estimate"}


def without_clock(jsonl):
    return [message | {"time": 0, "run_id": "", "file": ""} for message in json_lines(jsonl)]


def assert_one_talker_at_60(estimate):
    assert estimate["count"] == 1, estimate
    assert near(estimate["sources"][0]["azimuth_deg"], 60), estimate


def test_the_table_is_a_summary(analyze):
    lines = analyze("two.wav", "--config", "zones.toml").stdout.splitlines()
    assert lines[0].startswith("two.wav: 10.1 s, 4 channels at 16 kHz")
    assert lines[1].startswith("2 seats")
    rows = [re.match(r" +\d+ +(\d+)° +([\d.]+) s", line) for line in lines[4:6]]
    assert [float(figure) for row in rows for figure in row.groups()] == pytest.approx([60, 3, 200, 3], rel=0.25)
    assert lines[4].endswith("=lectern $x$")


def test_the_table_tells_unknown_from_nobody(analyze, tmp_path):
    muted = write_wav(tmp_path / "muted.wav", np.zeros((48000, 4)))
    quiet = write_wav(tmp_path / "quiet.wav", render(Scene(3), RING))
    first, second = analyze(muted, quiet).stdout.split(str(quiet))
    assert "unknown" in first and "silence" in first
    assert "Nobody spoke" in second
    as_csv = analyze(muted, "--format", "csv", "--step", "3")
    assert as_csv.stdout.splitlines()[1:] == [f"{muted},3.0" + "," * 13]
    assert "silence" in as_csv.stderr


def test_jsonl_and_csv_agree_and_follow_the_step(analyze):
    messages = json_lines(analyze("./two.wav", "--format", "jsonl", "--step", "2").stdout)
    estimates = [message for message in messages if message["type"] == "estimate"]
    assert {message["file"] for message in messages} == {"./two.wav"}
    assert [message["state"] for message in messages if message["type"] == "status"] == ["ok"]
    assert [estimate["stream_time"] for estimate in estimates] == [2, 4, 6, 8, 10, 10.05]
    rows = csv.DictReader(io.StringIO(analyze("./two.wav", "--format", "csv", "--step", "2").stdout))
    assert [(float(row["stream_time"]), int(row["id"]), float(row["azimuth_deg"])) for row in rows] == [
        (estimate["stream_time"], source["id"], source["azimuth_deg"])
        for estimate in estimates
        for source in estimate["sources"]
    ]


def test_rttm_has_the_turns_under_one_word_for_each_file(analyze, folder):
    (folder / "day 2").mkdir()
    shutil.copy(folder / "two.wav", folder / "day 2")
    rows = [
        line.split() for line in analyze("two.wav", "day 2/two.wav", "one.wav", "--format", "rttm").stdout.splitlines()
    ]
    assert {(len(row), row[0]) for row in rows} == {(10, "SPEAKER")}
    assert list(dict.fromkeys(row[1] for row in rows)) == ["two.wav", "day_2/two.wav", "one"]
    first, second = (row for row in rows if row[1] == "two.wav")
    assert [float(figure) for figure in first[3:5] + second[3:5]] == pytest.approx([1, 3, 6, 3], abs=0.75)
    assert first[7] != second[7]


def test_names_stay_text(analyze, folder):
    name = '=cmd|"a,b"\x1b[2J\n$\\bad$ caf\udce9.wav'
    shutil.copy(folder / "one.wav", folder / name)
    assert list(last_estimates(analyze(name, "--format", "jsonl").stdout)) == [name]
    row = list(csv.DictReader(io.StringIO(analyze(name, "--format", "csv", "--config", "zones.toml").stdout)))[-1]
    assert row["file"].startswith('\'=cmd|"a,b"') and row["zone"] == "'=lectern $x$"
    done = analyze(name, f"no{name}", "--config", "zones.toml", "--plot", "names.svg", status=2)
    assert "\x1b" not in done.stdout + done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert "lectern $x$" in (folder / "names.svg").read_text()


def test_the_plot_has_a_panel_for_each_file(analyze, folder):
    from matplotlib.image import imread

    analyze("one.wav", "two.wav", "--plot", "both.png")
    picture = imread(folder / "both.png")[..., :3]
    blue, orange = ((np.abs(picture * 255 - rgb).max(axis=2) < 2).sum(axis=1) for rgb in ([0, 114, 178], [230, 159, 0]))
    middle = len(picture) // 2
    assert min(blue[:middle].sum(), blue[middle:].sum(), orange[middle:].sum()) > 1000
    assert not orange[:middle].any()


def test_many_files_come_out_in_order_and_a_bad_one_costs_only_itself(analyze, folder):
    (folder / "empty.wav").touch()
    files = ["one.wav", "empty.wav", "two.wav", "absent.wav"] + ["one.wav", "two.wav"] * 5
    together, in_turn = (analyze(*files, "--format", "jsonl", "--step", "5", "--jobs", n, status=2) for n in (2, 1))
    assert without_clock(together.stdout) == without_clock(in_turn.stdout)
    assert [m["file"] for m in json_lines(together.stdout) if m["type"] == "status"] == files[:4:2] + files[4:]
    assert re.findall(r"Error: (\S+):", together.stderr) == ["empty.wav", "absent.wav"]


def test_files_as_people_save_them_give_the_same_talker(analyze, tmp_path):
    samples, times_s = one_talker(), np.arange(160_000)[:, None] / 16000
    holed = samples.copy()
    holed[[50_000, 70_000, 70_001], [0, 1, 2]] = np.nan, np.inf, -np.inf
    files = [
        write_wav(tmp_path / "plain.wav", samples),
        write_wav(tmp_path / "24.flac", samples, subtype="PCM_24"),
        write_wav(tmp_path / "apple.aiff", samples),
        write_wav(tmp_path / "holed.wav", holed, subtype="FLOAT"),
        write_wav(tmp_path / "offset.wav", samples + np.array([0.2, -0.1, 0.05, 0.3])),
        write_wav(tmp_path / "hum.wav", samples + 0.05 * np.sin(2 * np.pi * 50 * times_s)),
        write_wav(tmp_path / "tone.wav", samples + 0.03 * np.sin(2 * np.pi * 1000 * times_s + np.arange(4))),
        *(write_wav(tmp_path / f"{hz}.wav", one_talker(rate_hz=hz), hz) for hz in (8000, 22050, 192_000)),
    ]
    estimates = last_estimates(analyze(*files, "--format", "jsonl").stdout)
    for estimate in estimates.values():
        assert_one_talker_at_60(estimate)
    levels_db = {file.name: estimates[str(file)]["sources"][0]["level_db"] for file in files}
    assert levels_db == pytest.approx(dict.fromkeys(levels_db, levels_db["plain.wav"]), abs=1)


def test_hiss_above_8_khz_adds_nobody(analyze, tmp_path):
    scene = Scene(10, (Talker(60, ((2, 10),)),), (Noise(200, ((3, 10),), band_hz=(8500, 20000)),))
    files = [write_wav(tmp_path / f"{hz}.wav", render(scene, RING, hz), hz) for hz in (44100, 48000)]
    messages = json_lines(analyze(*files, "--format", "jsonl").stdout)
    late = [message for message in messages if message.get("stream_time", 0) > 3]
    assert len(late) == 140
    for estimate in late:
        assert_one_talker_at_60(estimate)


@pytest.mark.parametrize("preset", all_presets(), ids=lambda preset: preset.name)
def test_every_preset_finds_a_talker(preset):
    estimate = Pipeline(preset.name).push(render(Scene(4, (Talker(60, ((1, 4),)),)), preset))[-1]
    assert [near(source.azimuth_deg, 60) for source in estimate.sources] == [True]


def test_one_channel_firmware_is_named_as_the_cause(analyze, tmp_path):
    mono = write_wav(tmp_path / "mono.wav", one_talker()[:, 0])
    error = analyze(mono, "--array", "respeaker-usb-v2", status=2).stderr
    assert all(words in error for words in ("mono.wav", "found 1 channel", "needs 6", "6-channel firmware"))


def test_processed_audio_is_not_taken_for_a_microphone(analyze, tmp_path):
    ring = one_talker()
    six = write_wav(tmp_path / "six.wav", np.column_stack([3 * ring.mean(axis=1), ring, np.zeros(len(ring))]))
    refused = analyze(six, status=2)
    assert "`channels`" in refused.stderr and not refused.stdout
    mapped = write_array(tmp_path / "mapped.toml", channels=[1, 2, 3, 4])
    assert_one_talker_at_60(json_lines(analyze(six, "--array", mapped, "--format", "jsonl").stdout)[-1])


def test_the_default_triangle_is_not_forced_on_another_array(tmp_path):
    done = srccount("analyze", write_wav(tmp_path / "kinect.wav", one_talker(load_array("azure-kinect"))))
    assert done.returncode == 2 and "azure-kinect" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--step", "0"], "--step"),
        (["--step", "nan"], "--step"),
        (["--array", "traingle"], "`triangle`"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--raw", "16k:4:s16le"], "RATE:CHANNELS:FORMAT"),
        (["--raw", "16000:4:s16"], "`s16le`"),
        (["--formt", "csv"], "--format"),
        (["--plot", "two.wav"], ".png"),
        (["--plot", "absent/a.png"], "folder"),
        (["--plot", "a.png", *["one.wav"] * 16], "up to 16"),
    ],
)
def test_bad_flags_are_refused_before_any_work(analyze, arguments, words):
    done = analyze("one.wav", *arguments, status=2)
    assert words in done.stderr and len(done.stderr.splitlines()) <= 2
    assert not done.stdout


def test_a_piped_recorder_gives_what_its_file_gives(analyze, folder):
    content = (folder / "one.wav").read_bytes()
    open_ended = b"RIFF\x24\0\0\x80" + content[8:40] + b"\0\0\0\x80" + content[44:]
    piped = analyze("-", "--format", "jsonl", input=open_ended, text=False).stdout
    assert without_clock(piped) == without_clock(analyze("one.wav", "--format", "jsonl").stdout)


def test_a_piped_flac_is_refused_with_the_cure(analyze):
    content = io.BytesIO()
    soundfile.write(content, one_talker(), 16000, format="FLAC")
    assert b"Name the file" in analyze("-", input=content.getvalue(), text=False, status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stalled_pipe_with_its_summary(folder, number):
    with start(folder, "-", stdin=subprocess.PIPE) as process:
        process.stdin.write((folder / "one.wav").read_bytes()[:-80_001])
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(60) == 0
        assert b"1 seat" in process.stdout.read()


def test_a_signal_partway_through_a_file_is_a_failure(folder):
    with start(folder, "long.wav", "--format", "jsonl") as process:
        process.stdout.readline()  # the rest fills the pipe, so the command can't be done
        process.terminate()
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and b"incomplete" in errors


def test_a_plot_is_overwritten_only_by_force(analyze, tmp_path):
    (plot := tmp_path / "mine.svg").write_text("mine")
    assert "--force" in analyze("one.wav", "--plot", plot, status=2).stderr
    assert plot.read_text() == "mine"
    analyze("one.wav", "--plot", plot, "--force")
    assert "<svg" in plot.read_text()


def test_joined_and_bare_samples_give_what_the_wav_gives(analyze, folder, tmp_path):
    samples = soundfile.read(folder / "one.wav", dtype="int16")[0]
    takes = [write_wav(tmp_path / f"take-{n}.wav", channel) for n, channel in enumerate(samples.T, 1)]
    (raw := tmp_path / "take.raw").write_bytes(samples.tobytes())
    expected = without_clock(analyze("one.wav", "--format", "jsonl").stdout)
    assert without_clock(analyze("--join", *takes, "--format", "JSONL", "--mode", "Room").stdout) == expected
    piped = analyze("-", "--raw", "16000:4:S16_LE", "--format", "jsonl", input=raw.read_bytes(), text=False)
    assert without_clock(piped.stdout) == expected
    mono, bare = analyze(takes[0], raw, status=2).stderr.split("take.raw")
    assert "--join" in mono and "--raw" in bare


def test_events_are_those_of_a_reader(analyze):
    events = json_lines(analyze("two.wav", "--format", "events", "--config", "zones.toml").stdout)
    turns = [(each["event"], each["zone"]) for each in events if each["event"].startswith("talker")]
    assert turns[:3] == [
        ("talker_started", "=lectern $x$"),
        ("talker_stopped", "=lectern $x$"),
        ("talker_started", None),
    ]
    assert {(each["type"], each["file"]) for each in events} == {("event", "two.wav")}


@pytest.mark.parametrize("files", [1, 4])
def test_a_closed_pipe_and_a_full_disk(folder, files):
    arguments = ["long.wav"] * files + ["--format", "jsonl", "--jobs", "2"]
    with start(folder, *arguments) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(120), process.stderr.read()) == (0, b"")
    with open("/dev/full", "wb") as full, start(folder, *["one.wav"] * files, stdout=full) as process:  # noqa: PTH123
        assert (process.wait(120), process.stderr.read()) == (1, b"Error: No space left on device.\n")


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("group", signal.SIGINT, 1),
        ("group", signal.SIGTERM, 1),
        ("parent", signal.SIGKILL, -9),
        ("worker", signal.SIGKILL, 1),
    ],
)
def test_no_worker_outlives_the_command(folder, tmp_path, victim, number, status):
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "process_group": 0}
    with start(folder, *["long.wav"] * 50, "--jobs", "2", **options) as process:
        wait_until(lambda: len(list(tmp_path.glob("*/*"))) >= 2)
        workers = psutil.Process(process.pid).children()
        os.kill({"group": -process.pid, "parent": process.pid, "worker": workers[0].pid}[victim], number)
        errors = process.communicate(timeout=60)[1]  # returns once the workers have closed the pipes too
    assert process.returncode == status
    assert len(errors.splitlines()) == (victim != "parent"), errors
    assert victim == "parent" or not list(tmp_path.iterdir())


def test_progress_shows_on_a_terminal(folder):
    terminal, far_end = pty.openpty()
    call = ["long.wav"] * 500 + ["--jobs", "1"]
    with start(folder, *call, stdout=subprocess.DEVNULL, stderr=far_end, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(far_end)
        shown = b""
        while not re.search(rb"Analysing.*\d%", shown):
            shown += os.read(terminal, 1000)
        process.terminate()
        assert process.wait(60) == 1
    os.close(terminal)


def test_an_interrupt_is_a_keyboard_interrupt_wherever_in_the_pipeline_it_lands():
    samples = one_talker()
    Pipeline(RING).push(samples)
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for attempt in range(40):
            pipeline = Pipeline(RING)
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001 + attempt / 10_000)
                for _ in range(100):
                    pipeline.push(samples)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
