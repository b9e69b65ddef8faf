import os
import subprocess
import sys

import pytest

FIRST_START = """
from srccount_rt import kernel
from srccount_rt.localize import network
from srccount_rt.pipeline import warm_up

warm_up()
print(len(network.forward.stats.cache_misses), len(kernel.sweep.stats.cache_misses), len(kernel.sweep.stats.cache_hits))
"""


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core compiles alone")
def test_another_process_compiles_the_tracker_while_this_one_compiles_the_network(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", FIRST_START], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1 0 1\n", "")
