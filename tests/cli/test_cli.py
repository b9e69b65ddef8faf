"""The `srccount` command itself, and the demo."""

import re
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import click
import pytest

from srccount_rt import cli
from tests.helpers import SRCCOUNT, srccount

HEAVY = ("numpy", "numba", "sounddevice", "matplotlib", "aiohttp")


def without(packages, *arguments):
    """Run the command as if these packages were not installed."""
    code = f"import sys; sys.modules.update(dict.fromkeys({packages})); from srccount_rt.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("command", [[], *([name] for name in cli.COMMANDS)], ids=str)
def test_help_loads_nothing_heavy(command):
    done = without(HEAVY, *command, "--help")
    assert done.returncode == 0 and done.stdout.startswith("Usage: srccount"), done.stderr


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_the_reference_has_every_option(name):
    section = (Path(__file__).parents[2] / f"docs/commands/{name}.md").read_text()
    command = cli.srccount.get_command(click.Context(cli.srccount), name)
    options = {
        flag
        for parameter in command.params
        for flag in parameter.opts + parameter.secondary_opts
        if flag.startswith("--")
    }
    assert set(re.findall(r"`(--[\w-]+)", "".join(re.findall(r"^\|.*? \|", section, re.MULTILINE)))) == options


def test_a_misspelt_command_gets_the_nearest():
    done = srccount("analyse")
    assert done.returncode == 2 and "Did you mean `analyze`?" in done.stderr


def test_a_missing_extra_gives_its_cure(tmp_path):
    done = without(["matplotlib"], "analyze", "a.wav", "--plot", str(tmp_path / "a.png"))
    assert done.returncode == 1
    assert re.fullmatch(r'.*matplotlib.*pip install "\.\[plot\]"\n', done.stderr)


def test_the_demo_shows_truth_beside_estimate_without_portaudio():
    done = without(["sounddevice", "aiohttp"], "demo", "--duration", "5")
    assert done.returncode == 0, done.stderr
    assert re.search(r"^ +[45] s +1: +60°\* +1: +[4-7]\d°", done.stdout, re.MULTILINE), done.stdout
    assert int(re.search(r"estimates \((\d+)%\) were right", done.stdout)[1]) >= 80, done.stdout


def test_the_demo_feeds_the_page_until_it_is_stopped():
    call = [*SRCCOUNT, "demo", "--web", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://[\d.:]+", process.stderr.readline())[0]
            with urlopen(f"{url}/events", timeout=120) as events:
                assert b'"room":"demo"' in next(line for line in events if b'"type":"estimate"' in line)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()


FAILING = """
import signal, sys
from srccount_rt.cli import main, {command}
def fail(**_):
    {failure}
{command}.command.callback = fail
sys.argv[1:] = {arguments}
main()
"""


@pytest.mark.parametrize(
    ("arguments", "failure", "status", "said"),
    [
        (["run"], "raise EOFError('Ran out of input')", 1, "Ran out of input"),
        (["run"], "raise BrokenPipeError(32, 'Broken pipe')", 1, "Broken pipe"),  # not that of the output
        (["run"], "signal.raise_signal(signal.SIGTERM)", 0, ""),
        (["check"], "signal.raise_signal(signal.SIGTERM)", 1, "before the end"),
    ],
)
def test_no_failure_passes_for_an_ordinary_end(arguments, failure, status, said):
    code = FAILING.format(command=arguments[0], failure=failure, arguments=arguments)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == status and said in done.stderr and "Traceback" not in done.stderr


def test_a_reader_that_has_left_is_an_ordinary_end():
    with subprocess.Popen([*SRCCOUNT, "schema"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
