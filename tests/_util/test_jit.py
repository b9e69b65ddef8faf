"""The cache of compiled code, on two small loops in a process of their own."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from srccount_rt._util import jit

LOOPS = """
import sys
import numpy as np
from srccount_rt._util.jit import announce_compiling, compiled

@compiled
def twice(x):
    return 2 * x

@compiled
def doubled(value):
    result = np.empty(1)
    result[0] = twice(value)
    return result

announce_compiling(print)
print(doubled(21)[0], "numba.np.arraymath" in sys.modules)
"""


def start(folder, **options):
    """Whether it compiled."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run([sys.executable, folder / "loops.py"], env=env, capture_output=True, text=True, **options)
    *notice, result = done.stdout.splitlines() or [""]
    assert (result, done.stderr) == (f"42.0 {bool(notice)}", "")  # the compiler is loaded only to compile
    return bool(notice)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jit")
    (folder / "loops.py").write_text(LOOPS)
    assert start(folder)
    return folder


def with_a_hole(data):
    return data[: len(data) // 4] + bytes(16) + data[len(data) // 4 + 16 :]


@pytest.mark.parametrize(("suffix", "damage"), [("nbi", lambda data: b""), ("nbc", with_a_hole)])
def test_a_damaged_cache_is_compiled_again_and_mended(kept, suffix, damage):
    (file,) = kept.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert start(kept)
    assert not start(kept)


def test_a_full_disk_costs_only_the_time_to_compile(kept):
    shutil.rmtree(kept / "cache")
    assert start(kept, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
    assert start(kept)


@pytest.mark.parametrize(
    ("edited", "is_noticed"),
    [("seat_model.py", True), ("_util/quickmath.py", True), ("localize/localizer.py", True), ("client.py", False)],
)
def test_a_loop_is_compiled_again_after_an_edit_to_anything_that_it_can_inline(
    tmp_path, monkeypatch, edited, is_noticed
):
    editions = []
    for folder, edit in ((tmp_path / "before", ""), (tmp_path / "after", "# an edit\n")):
        package = shutil.copytree(
            Path(jit.__file__).parents[1],
            folder / "srccount_rt",
            ignore=shutil.ignore_patterns("__pycache__", "*.flac"),
        )
        (package / edited).write_text((package / edited).read_text(encoding="utf-8") + edit, encoding="utf-8")
        monkeypatch.setattr(jit, "_PACKAGES", folder)
        editions.append(jit.edition(package / "track/tracks.py"))
    assert (editions[0] != editions[1]) == is_noticed
