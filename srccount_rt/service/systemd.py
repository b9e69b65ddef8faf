"""Readiness and watchdog notices for systemd, as sd_notify(3) describes them."""

import os
import socket
from contextlib import suppress

from srccount_rt.messages import Message, Status


def notify_systemd(message: Message) -> None:
    """Tell systemd of a status as it is published. Does nothing for an estimate, or outside systemd.

    A service that waits for its device is ready, so that an unplugged array doesn't hold up booting.
    """
    if not isinstance(message, Status) or not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    notices = ["WATCHDOG=1", f"STATUS={message.state}"]
    if message.state != "starting":
        notices.append("STOPPING=1" if message.state == "stopped" else "READY=1")
    # A notice that is lost is repeated a second later, so it is no reason to stop counting.
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)
        channel.sendto("\n".join(notices).encode(), "\0" + address[1:] if address[0] == "@" else address)
