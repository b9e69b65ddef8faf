"""CURVE key files, in ZeroMQ's certificate format: NAME.key is public and NAME.key_secret is not."""

import errno
import logging
import os
import struct
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq
import zmq.auth
from zmq.utils import z85

from srccount_rt.errors import InputError, SrccountError

log = logging.getLogger(__name__)

KEY_BYTES = 32
MOST_KEY_FILE_BYTES = 16_384


def create_keys(stem: Path) -> tuple[Path, Path]:
    """Write a new pair that only its owner can read, and return the public and the secret file."""
    public_file, secret_file = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    for file in (public_file, secret_file):
        if os.path.lexists(file):
            raise InputError(f"{file} exists, and a replaced key locks its users out. Delete it or pick another name.")
    public, secret = (key.decode() for key in zmq.curve_keypair())
    certificate = f'metadata\ncurve\n    public-key = "{public}"\n'
    texts = {
        secret_file: f'# Secret: keep it on this machine.\n{certificate}    secret-key = "{secret}"\n',
        public_file: f"# Public: give it to the other end.\n{certificate}",
    }
    try:
        stem.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write_all_or_none(texts)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise SrccountError(f"Can't write {secret_file}: {error.strerror}. Make room, and try again.") from None
        raise InputError(f"Can't write {secret_file}: {error.strerror}. Pick a folder that you can write to.") from None
    return public_file, secret_file


def _write_all_or_none(texts: dict[Path, str]) -> None:
    """Half a pair would be of no use, and in the way of the next try."""
    with ExitStack() as undo:
        for file, text in texts.items():
            with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
                undo.callback(file.unlink)
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())
        undo.pop_all()


def read_public_key(file: Path) -> bytes:
    return _read_key(file, "public", ".key")


def read_key_pair(file: Path) -> tuple[bytes, bytes]:
    """The public and the secret key of a .key_secret file."""
    secret = _read_key(file, "secret", ".key_secret")
    if os.name == "posix" and file.stat().st_mode & 0o004:
        log.warning("Every user of this machine can read %s. Run chmod 600 on it.", file)
    return zmq.curve_public(secret), secret


def read_allowed_keys(paths: Iterable[Path]) -> set[bytes]:
    """The public keys in these files, and in the .key files of these folders."""
    keys = set()
    for path in paths:
        files = sorted(path.glob("*.key")) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no .key file. Copy there the public key of each reader.")
        keys |= {read_public_key(file) for file in files}
    return keys


def _read_key(file: Path, kind: str, suffix: str) -> bytes:
    try:
        # zmq.auth reads any amount, and says little about what is wrong.
        if file.stat().st_size <= MOST_KEY_FILE_BYTES and not file.is_char_device():
            with suppress(ValueError, LookupError, struct.error):
                public, secret = zmq.auth.load_certificate(file)
                key, _, _comment = ((secret or b"") if kind == "secret" else public).partition(b'"')
                if len(z85.decode(key)) == KEY_BYTES:
                    return key
    except OSError as error:
        raise InputError(f"Can't read the key {file}: {error.strerror}. `srccount keys` makes keys.") from None
    raise InputError(f"{file} holds no {kind} key. Give the {suffix} file that `srccount keys` made.")
