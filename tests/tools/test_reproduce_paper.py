"""tools/reproduce_paper.py at its smallest size."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.image import imread

from srccount_rt.simulation.voices import speech
from tests.helpers import write_wav

SCRIPT = Path(__file__).parents[2] / "tools" / "reproduce_paper.py"
METHODS = ("finite", "paper", "watson", "room")


def reproduce(folder, *options):
    call = [sys.executable, SCRIPT, "--speech", "speech", "--trials", "1", "--out", "out", *options]
    return subprocess.run(call, cwd=folder, capture_output=True, text=True, timeout=900)


def test_one_trial_gives_the_figures_and_a_run_resumes(tmp_path):
    (tmp_path / "speech").mkdir()
    for voice in range(6):
        write_wav(tmp_path / "speech" / f"{voice}.wav", speech(voice, 6))
    done = reproduce(tmp_path)
    assert done.returncode == 0, done.stderr
    table = (tmp_path / "out" / "results.csv").read_text()
    rows = list(csv.DictReader(table.splitlines()))
    assert list(rows[0]) == ["method", "spacing_deg", "snr_db", "talkers", "accuracy"]
    for method in METHODS:
        own = [row for row in rows if row["method"] == method]
        assert len(own) == 3 * (5 + 7 + 7)
        assert np.mean([float(row["accuracy"]) for row in own if int(row["talkers"]) <= 2]) >= 80, method
    assert all(imread(tmp_path / "out" / f"figure{number}.png").std() > 0 for number in (1, 2))

    (journal,) = (tmp_path / "out" / "trials").glob("paper-*")
    lines = journal.read_text()
    journal.write_text(lines[:-5])  # as if killed while writing
    assert reproduce(tmp_path, "--redo", "finite").returncode == 0
    assert journal.read_text() == lines
    assert (tmp_path / "out" / "results.csv").read_text() == table


def test_a_folder_without_speech_is_refused(tmp_path):
    (tmp_path / "speech").mkdir()
    done = reproduce(tmp_path)
    assert done.returncode == 2
    assert "0 audio files" in done.stderr
