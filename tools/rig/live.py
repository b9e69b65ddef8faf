"""A private PulseAudio server with virtual arrays, and the service as a child process. For tests and measurements."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TypeVar, cast

from srccount_rt.capture.pulse import plain_labels
from srccount_rt.client import subscribe
from srccount_rt.messages import Estimate, Message, Status

SRCCOUNT = (sys.executable, "-m", "srccount_rt")
DAEMON = "pulseaudio -n --daemonize=no --use-pid-file=no --exit-idle-time=-1 --realtime=no --high-priority=no"
PATIENCE_S = 120  # the first start compiles, perhaps on a busy machine

Found = TypeVar("Found")


def end(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()


def _await(look: Callable[[], Found | None], process: subprocess.Popen, log: Callable[[], str]) -> Found:
    """What `look` finds while the process lives, or just after."""
    deadline_s = time.monotonic() + PATIENCE_S
    while True:
        is_over = process.poll() is not None or time.monotonic() > deadline_s
        if found := look():
            return found
        if is_over:
            raise RuntimeError(f"waited in vain (exit status {process.returncode}):\n{log()}")
        time.sleep(0.02)


class SoundServer(ExitStack):
    """Programs that are started with `env` see this server alone; the user's own is left as it is."""

    def __enter__(self) -> Self:
        self._home = home = Path(self.enter_context(tempfile.TemporaryDirectory()))  # short enough for a socket
        self._modules: dict[str, str] = {}
        (home / "alsa").mkdir()
        (home / "client.conf").write_text("autospawn = no\nenable-shm = no\n")
        self.env = os.environ | {
            "XDG_CONFIG_HOME": str(home),
            "XDG_RUNTIME_DIR": str(home),
            "PULSE_RUNTIME_PATH": str(home),
            "PULSE_SERVER": f"unix:{home}/native",
            "PULSE_CLIENTCONFIG": str(home / "client.conf"),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={home}/none",
        }
        self.start()
        return self

    def start(self) -> None:
        """Again, after `end(server.daemon)`. It has no inputs."""
        socket, log = self._home / "native", self._home / "log"
        socket.unlink(missing_ok=True)
        call = [*DAEMON.split(), f"--load=module-native-protocol-unix socket={socket} auth-anonymous=1"]
        with log.open("w") as stderr:
            self.daemon = subprocess.Popen(call, env=self.env | {"HOME": str(self._home)}, stderr=stderr)
        self.callback(end, self.daemon)
        _await(socket.exists, self.daemon, log.read_text)

    def pactl(self, *arguments: str) -> str:
        return subprocess.check_output(["pactl", *arguments], env=self.env, text=True)

    def plug(self, name: str, channels: int = 3, rate_hz: int = 16_000, channel_map: Sequence[str] = ()) -> None:
        """An input called NAME.monitor appears. It is silent until something is played."""
        labels = ",".join(channel_map or plain_labels(channels))
        settings = f"sink_name={name} format=s16le rate={rate_hz} channels={channels} channel_map={labels} norewinds=1"
        self._modules[name] = self.pactl("load-module", "module-null-sink", *settings.split()).strip()

    def unplug(self, name: str) -> None:
        self.pactl("unload-module", self._modules.pop(name))

    def define(self, name: str, definition: str) -> None:
        """An ALSA device, as a user would write it in ~/.asoundrc."""
        with (self._home / "alsa/asoundrc").open("a") as file:
            file.write(f"pcm.{name} {{ {definition} }}\n")

    def play(self, name: str, path: Path) -> subprocess.Popen:
        """Returns the player, which ends with the file or with the server."""
        call = ["paplay", f"--device={name}", "--no-remap", "--latency-msec=1000", str(path)]
        player = subprocess.Popen(call, env=self.env, stderr=subprocess.DEVNULL)
        self.callback(end, player)
        return player


class Running(ExitStack):
    """`srccount run` with these arguments, on a free port, and a subscriber that keeps all that it has `heard`."""

    def __init__(self, *arguments: object, env: dict | None = None, command: Sequence[str] = SRCCOUNT) -> None:
        super().__init__()
        self.heard: list[Message] = []
        self._log = Path(self.enter_context(tempfile.TemporaryDirectory())) / "log"
        call = [*command, "run", *map(str, arguments), "--bind", "tcp://127.0.0.1:*"]
        with self._log.open("w") as stderr:
            self.process = subprocess.Popen(call, env=env, stderr=stderr)
        self.callback(end, self.process)
        self.endpoint = self.logged(r"Publishing on (\S+)\n")[1]
        self._subscription = self.enter_context(subscribe(self.endpoint))

    def log(self) -> str:
        return self._log.read_text()

    def logged(self, pattern: str) -> re.Match:
        return _await(lambda: re.search(pattern, self.log()), self.process, self.log)

    def receive(self, timeout_s: float = 0.5) -> Message | None:
        if message := self._subscription.receive(timeout_s):
            self.heard.append(message)
        return message

    def wait(self, test: Callable[[Message], object]) -> Message:
        """The next message that passes the test."""
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            has_exited = self.process.poll() is not None
            if (message := self.receive()) and test(message):
                return message
            if has_exited and not message:
                break
        raise RuntimeError(f"waited in vain; the last messages were {self.heard[-2:]}\n{self.log()}")

    def status(self, *states: str, problem: str | None = None) -> Status:
        """The next status in one of these states, and with this problem."""

        def fits(message: Message) -> bool:
            if not isinstance(message, Status) or (states and message.state not in states):
                return False
            return problem in (None, *(found.code for found in message.problems))

        return cast(Status, self.wait(fits))

    def estimate(self, test: Callable[[Estimate], object] = bool) -> Estimate:
        return cast(Estimate, self.wait(lambda message: isinstance(message, Estimate) and test(message)))

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Returns the exit status, once `stopped` has been heard."""
        self.process.send_signal(number)
        self.status("stopped")
        return self.process.wait(PATIENCE_S)
