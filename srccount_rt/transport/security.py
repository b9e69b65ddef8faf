"""Who may subscribe to a publisher."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import zmq
from zmq.auth import Authenticator

from srccount_rt.errors import InputError
from srccount_rt.transport.keys import read_allowed_keys, read_key_pair

ZAP_ENDPOINT = "inproc://zeromq.zap.01"  # where ZeroMQ asks whether a reader may come in


class Security:
    """The service's own key, and the public keys of the readers that it lets in."""

    def __init__(self, key: Path, allow: Sequence[Path]) -> None:
        _, self._secret_key = read_key_pair(key)
        self._allowed = read_allowed_keys(allow)

    @contextmanager
    def guarding(self, socket: zmq.Socket) -> Iterator[None]:
        """Encrypt a socket that is not yet bound, and check each reader's key."""
        authenticator = Authenticator(socket.context)
        authenticator.configure_curve_callback(credentials_provider=self)
        authenticator.start()
        thread = Thread(target=_answer, args=(authenticator,), name="authenticator", daemon=True)
        thread.start()
        socket.curve_server = True
        socket.curve_secretkey = self._secret_key
        socket.zap_enforce_domain = True  # without an authenticator nobody gets in, rather than everybody
        socket.zap_domain = b"*"
        try:
            yield
        finally:
            with socket.context.socket(zmq.REQ) as stopper:
                stopper.linger = 0
                stopper.connect(ZAP_ENDPOINT)
                stopper.send(b"stop")
                thread.join()
            authenticator.stop()

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator calls this by name."""
        return key in self._allowed


def _answer(authenticator: Authenticator) -> None:
    """pyzmq's own thread waits in an event loop, and dies on Windows, whose default loop can't watch a socket."""
    while (request := authenticator.zap_socket.recv_multipart()) != [b"stop"]:
        asyncio.run(authenticator.handle_zap_message(request))


def load_security(key: str | Path | None, allow: Sequence[str | Path]) -> Security | None:
    """The settings `key` and `allow`, which go together. None when neither is set."""
    if key is None and not allow:
        return None
    if key is None:
        raise InputError("--allow needs --key: the service's own .key_secret file, from `srccount keys`.")
    if not allow:
        raise InputError("--key needs --allow: the .key file of each reader, or a folder of them.")
    return Security(Path(key), [Path(path) for path in allow])
