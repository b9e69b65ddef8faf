"""A private Mosquitto, a headless Chromium and child processes, for the fleet measurement and the tests."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from playwright.sync_api import Browser, sync_playwright

START_S = 60
# These keep Chromium from calling its maker.
CHROMIUM_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def program(name: str) -> str:
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found:
        raise FileNotFoundError(f"{name} is not installed. `make test` installs it on Debian.")
    return found


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)


@contextmanager
def child(call: list[str], **options: Any) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(call, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_port(port: int) -> None:
    deadline = time.monotonic() + START_S
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


class Mosquitto:
    """A broker on loopback that keeps nothing over a restart."""

    def __init__(self, folder: Path, port: int, settings: str = "allow_anonymous true") -> None:
        self.port, self.address = port, f"127.0.0.1:{port}"
        self._config = folder / "mosquitto.conf"
        self._config.write_text(f"user {getpass.getuser()}\nlog_dest none\nlistener {port} 127.0.0.1\n{settings}\n")

    def start(self) -> None:
        self.process = subprocess.Popen([program("mosquitto"), "-c", str(self._config)])
        wait_for_port(self.port)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
