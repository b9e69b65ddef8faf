"""ZeroMQ endpoints and HOST:PORT addresses, as users type them."""

import ipaddress
import os
import re
import socket
from collections.abc import Sequence
from typing import NamedTuple

import zmq

from srccount_rt.errors import InputError, SrccountError
from srccount_rt.messages import DEFAULT_ENDPOINT

_ADDRESS = re.compile(r"(?:\[([0-9A-Za-z:.%]+)\]|(\*|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::([0-9]{1,5}))?", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str, flag: str, default_port: int | None = None) -> Address:
    """HOST:PORT, with an IPv6 host in brackets. Port 0 stands for any free port."""
    found = _ADDRESS.fullmatch(text)
    port = None if not found else int(found[3]) if found[3] else default_port
    if not found or port is None or port > 65535:
        raise InputError(f"{flag} {text!r}: expected HOST:PORT with a port up to 65535, such as 127.0.0.1:8000.")
    return Address(found[1] or found[2], port)


def tcp_address(endpoint: str) -> Address | None:
    """The address of a tcp:// endpoint, or None for an ipc:// one."""
    if endpoint.startswith("ipc://") and 0 < len(endpoint.encode(errors="replace")) - 6 <= zmq.IPC_PATH_MAX_LEN:
        return None
    if not endpoint.startswith("tcp://"):
        raise InputError(
            f"{endpoint!r} is not an endpoint. Write tcp://HOST:PORT, such as {DEFAULT_ENDPOINT}, "
            f"or ipc://PATH with a path of at most {zmq.IPC_PATH_MAX_LEN} bytes."
        )
    return parse_address(re.sub(r":\*$", ":0", endpoint.removeprefix("tcp://")), "endpoint")


def local_endpoint(bind: str) -> str:
    """Where a reader on this machine finds what is bound so."""
    return re.sub(r"^tcp://(\*|0\.0\.0\.0):", "tcp://127.0.0.1:", bind).replace("tcp://[::]:", "tcp://[::1]:")


def check_not_a_source(bind: str, sources: Sequence[str]) -> None:
    if local_endpoint(bind) in sources:
        raise InputError(f"{bind} is a source, so this would read its own messages. Give another --bind.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listening_address(text: str, flag: str, insecure: bool) -> Address:
    """The address for a plain TCP or HTTP server, which has no encryption or login of its own."""
    address = parse_address(text, flag)
    if not insecure and not is_loopback(address.host):
        raise InputError(
            f"{flag} {text} would let anyone on the network see when people talk here. "
            "Use 127.0.0.1 behind a proxy, or add --insecure."
        )
    return address._replace(host="0.0.0.0") if address.host == "*" else address


class HostCheck:
    """Which Host headers an HTTP server answers.

    Another site can point a name of its own at 127.0.0.1, and read us through a visitor's browser. So a server on
    loopback answers only to loopback's names and to `hosts`. One that is open to the network, with no `hosts`, to all.
    """

    def __init__(self, listening: Address, hosts: Sequence[str] = ()) -> None:
        self._hosts = {parse_address(host, "--allow-host", default_port=0).host.lower() for host in hosts}
        self._any_host = not (is_loopback(listening.host) or hosts)

    def allows(self, header: str) -> bool:
        try:
            host = parse_address(header, "Host", default_port=0).host.lower()
        except InputError:
            host = ""
        return self._any_host or is_loopback(host) or host in self._hosts


def destination(text: str, flag: str, default_port: int | None = None) -> Address:
    """An address to send to."""
    address = parse_address(text, flag, default_port)
    if address.host == "*" or not address.port:
        raise InputError(f"{flag} {text}: give the receiver's own host and port, such as 127.0.0.1:9000.")
    return address


def resolve(address: Address) -> tuple[socket.AddressFamily, tuple]:
    """The family and the address for a socket. IPv4 comes first, since many devices listen only there."""
    try:
        found = socket.getaddrinfo(*address, type=socket.SOCK_DGRAM)
    except OSError as error:
        raise SrccountError(f"Can't find {address.host}: {error.strerror}. Check it, or give its IP address.") from None
    family, *_, peer = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, peer


def listen(address: Address, flag: str) -> socket.socket:
    """A TCP socket that takes connections."""
    try:
        return socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise SrccountError(f"Can't listen on {address}: {cause}. Give another address with {flag}.") from None
