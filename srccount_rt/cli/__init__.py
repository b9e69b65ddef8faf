"""The `srccount` command. Each subcommand is `command` in the module of its name, imported only when it is used."""

import importlib
import io
import os
import select
import signal
import sys
from typing import Any, NoReturn

import click

from srccount_rt._util.text import printable, suggestion
from srccount_rt.cli.groups import COMMANDS, GROUPS
from srccount_rt.errors import SrccountError

EXTRA_OF_PACKAGE = {"aiohttp": "web", "paho": "mqtt", "prometheus_client": "metrics", "matplotlib": "plot"}

# Their result is missing if a signal stops them. The others run until they are stopped; `analyze` may do either.
MUST_FINISH = ("calibrate", "check", "keys", "report", "simulate")

# Our matrices are small: a pool of threads would only spin. These are read when NumPy or numba is imported.
THREAD_POOLS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"there is no command `{cmd_name}`. {suggestion(cmd_name, COMMANDS)}")
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:10}", summary) for name, summary in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        """A signal, or a reader that has seen enough, is mostly an ordinary end. Click would call both a failure."""
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            if ctx.invoked_subcommand in MUST_FINISH:
                raise SrccountError("stopped by a signal before the end.") from None
        except BrokenPipeError as error:
            if not _output_is_closed():
                raise _Unexpected from error
        except EOFError as error:
            raise _Unexpected from error


class _Unexpected(Exception):
    """Carries its cause past click, which would take that for the user's doing and say nothing."""


def _output_is_closed() -> bool:
    if not hasattr(select, "poll"):  # Windows
        return True
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    return bool(output.poll(0))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="srccount-rt", message="%(package)s %(version)s")
def srccount() -> None:
    """Count the people talking around a microphone array, and say where they are."""


def main() -> NoReturn:
    """Exit 0 at an ordinary end, 2 on wrong usage, config or input, and 1 on anything else."""
    os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal without UTF-8 can do without the degree signs
    try:
        status = srccount.main(prog_name="srccount", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.Abort:  # a signal before any command began
        status = 0
    except Exception as error:
        if os.environ.get("SRCCOUNT_TRACEBACK"):
            raise
        message, status = _explain(error)
        print_error(message)
    _flush_or_drop_output()
    sys.exit(status)


def print_error(error: object) -> None:
    """Print an error of a line or two."""
    click.echo("Error: " + "\n".join(map(printable, str(error).split("\n"))), err=True)


def _explain(error: Exception) -> tuple[str, int]:
    """The message and the exit status."""
    match error:
        case _Unexpected(__cause__=Exception() as cause):
            return _explain(cause)
        case SrccountError():
            return str(error), error.exit_status
        case click.UsageError(ctx=click.Context(command_path=command)):
            return f"{error.format_message()}\nSee `{command} --help`.", error.exit_code
        case click.ClickException():
            return error.format_message(), error.exit_code
        case ModuleNotFoundError(name=str(module)) if (package := module.split(".")[0]) in EXTRA_OF_PACKAGE:
            return f'this needs {package}. In the project\'s folder: pip install ".[{EXTRA_OF_PACKAGE[package]}]"', 1
        case OSError(strerror=str(reason)):
            return f"{printable(error.filename)}: {reason}." if error.filename else f"{reason}.", 1
    return f"{printable(repr(error))}\nThis is a fault in srccount. Set SRCCOUNT_TRACEBACK=1 to see where.", 1


def _flush_or_drop_output() -> None:
    """What a closed pipe or a full disk refused would fail again, with a traceback, as Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
