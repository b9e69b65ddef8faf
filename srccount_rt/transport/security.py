"""Who may subscribe to a publisher."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from srccount_rt.errors import InputError
from srccount_rt.transport.keys import read_allowed_keys, read_key_pair


class Security:
    """The service's own key, and the public keys of the readers that it lets in."""

    def __init__(self, key: Path, allow: Sequence[Path]) -> None:
        _, self._secret_key = read_key_pair(key)
        self._allowed = read_allowed_keys(allow)

    @contextmanager
    def guarding(self, socket: zmq.Socket) -> Iterator[None]:
        """Encrypt a socket that is not yet bound, and check each reader's key."""
        authenticator = ThreadAuthenticator(socket.context)
        authenticator.configure_curve_callback(credentials_provider=self)
        authenticator.start()
        socket.curve_server = True
        socket.curve_secretkey = self._secret_key
        socket.zap_enforce_domain = True  # without an authenticator nobody gets in, rather than everybody
        socket.zap_domain = b"*"
        try:
            yield
        finally:
            authenticator.stop()

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator calls this by name."""
        return key in self._allowed


def load_security(key: str | Path | None, allow: Sequence[str | Path]) -> Security | None:
    """The settings `key` and `allow`, which go together. None when neither is set."""
    if key is None and not allow:
        return None
    if key is None:
        raise InputError("--allow needs --key: the service's own .key_secret file, from `srccount keys`.")
    if not allow:
        raise InputError("--key needs --allow: the .key file of each reader, or a folder of them.")
    return Security(Path(key), [Path(path) for path in allow])
