"""The integrator's page works word for word, and the camera finds each talker in time."""

import math
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

from tests.helpers import SRCCOUNT, json_lines

ROOT = Path(__file__).parents[2]
TABLE, CEILING, TWO = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/cameras.md").read_text(), re.DOTALL)


def follow(block, folder):
    """The shots that a block of the page prints."""
    (folder / "examples").symlink_to(ROOT / "examples")
    script = f'srccount() {{ {shlex.join(SRCCOUNT)} "$@"; }}\n{block}'
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json_lines("\n".join(line for line in done.stdout.splitlines() if line.startswith("{")))


def aim_errors_deg(shots, scene, config, turns):
    """For each (person, start), how far off the camera is three seconds into that turn."""
    people = tomllib.loads((ROOT / "examples/scenes" / scene).read_text())["people"]
    at = tomllib.loads(config.read_text())["camera"]["at"]
    for person, start_s in turns:
        shot = [shot for shot in shots if shot["stream_time"] <= start_s + 3][-1]
        x_m, y_m = people[person].get("at") or people[person]["path"][0 if start_s < 4 else -1][1:]
        pan_deg = math.degrees(math.atan2(y_m - at[1], x_m - at[0]))
        tilt_deg = math.degrees(math.atan2(1.3 - at[2], math.dist((x_m, y_m), at[:2])))
        yield math.hypot(shot["pan_deg"] - pan_deg, shot["tilt_deg"] - tilt_deg)


def test_a_table_array_recalls_each_seats_preset_and_goes_wide_for_the_far_end(tmp_path):
    assert [shot["preset"] for shot in follow(TABLE, tmp_path)][:6] == [0, 1, 2, 0, 3, 1]


def test_a_ceiling_array_aims_within_five_degrees_with_no_wide_shot_between_turns(tmp_path):
    shots = follow(CEILING, tmp_path)
    turns = [(0, 1), (1, 14), (2, 20), (3, 26), (0, 33)]
    standing_still, *others = aim_errors_deg(shots, "classroom.toml", tmp_path / "ceiling.toml", turns)
    assert max(others) < 5
    assert standing_still < 12  # until the teacher walks, their mouth is taken to be lower, which alone makes 10°
    assert {shot["shot"] for shot in shots[1:]} == {"talker"} and any(shot["follow"] for shot in shots)


def test_two_arrays_aim_within_five_degrees(tmp_path):
    shots = follow(TWO, tmp_path)
    assert max(aim_errors_deg(shots, "two-arrays.toml", tmp_path / "two.toml", enumerate([1, 8, 15, 22]))) < 5
    assert {shot["shot"] for shot in shots[1:] if shot["stream_time"] < 30} == {"talker"}
