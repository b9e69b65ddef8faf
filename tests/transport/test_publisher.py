import asyncio
import errno
import resource
import socket
import stat

import pytest
import zmq
import zmq.auth

from srccount_rt.client import subscribe
from srccount_rt.errors import InputError, SrccountError
from srccount_rt.messages import decode
from srccount_rt.transport.keys import create_keys, read_key_pair, read_public_key
from srccount_rt.transport.publisher import Publisher
from srccount_rt.transport.security import load_security
from tests.helpers import srccount, wait_until
from tests.network import ANY_PORT, LiveRoom, estimate, running, status, talker


@pytest.fixture
def plain_socket():
    """Makes sockets that use nothing of ours."""
    context, made = zmq.Context(), []

    def connect(endpoint, kind=zmq.SUB, **options):
        made.append(context.socket(kind))
        for name, value in ({"subscribe": b""} if kind == zmq.SUB else {}).items() | options.items():
            setattr(made[-1], name, value)
        made[-1].connect(endpoint)
        return made[-1]

    yield connect
    context.destroy(linger=0)


def greeting(publisher, subscriber):
    wait_until(lambda: publisher.serve() or subscriber.poll(0))
    heard = []
    while subscriber.poll(200):
        heard.append(decode(subscriber.recv_multipart()))
    return heard


def test_each_late_joiner_gets_the_current_status_and_estimate(plain_socket):
    with Publisher(ANY_PORT) as publisher:
        current = [status(1), estimate(1, [talker()])]
        for message in (status(0), estimate(0), *current):
            publisher.publish(message)
        for _ in range(2):
            assert greeting(publisher, plain_socket(publisher.endpoint)) == current


def test_a_late_joiner_gets_no_count_from_before_a_fault(plain_socket):
    with Publisher(ANY_PORT) as publisher:
        publisher.publish(estimate(0, [talker()]))
        publisher.publish(fault := status(0, "no_device"))
        assert greeting(publisher, plain_socket(publisher.endpoint)) == [fault]


def test_a_stalled_subscriber_holds_up_neither_others_nor_the_stop(plain_socket):
    with Publisher(ANY_PORT) as publisher:
        publisher.publish(status())
        greeting(publisher, plain_socket(publisher.endpoint, rcvhwm=1, rcvbuf=1024))
        reader = plain_socket(publisher.endpoint, rcvtimeo=60_000)
        greeting(publisher, reader)
        for seq in range(1500):  # 15 MB: more than the queue and the kernel's buffers hold
            publisher.publish(estimate(seq, [talker(zone="z" * 10_000)]))
            assert decode(reader.recv_multipart()).seq == seq
        publisher.publish(status(1, "stopped"))
    assert decode(reader.recv_multipart()).state == "stopped"


def test_rubbish_sent_to_the_publisher_does_no_harm(plain_socket):
    with LiveRoom() as room:
        sender = plain_socket(room.endpoint, zmq.XSUB)
        for frames in ([b""], [b"\x02junk", b"more"], [b"\x01" + b"x" * 4000], [b"x" * 10_000_000]):
            sender.send_multipart(frames)
        with socket.create_connection(("127.0.0.1", int(room.endpoint.rpartition(":")[2]))) as browser:
            browser.sendall(b"GET / HTTP/1.1\r\n\r\n" + b"\xff" * 1000)
        with subscribe(room.endpoint) as messages:
            assert all(messages.receive(60) for _ in range(10))


def test_a_taken_endpoint_is_named_and_keeps_working(tmp_path):
    for endpoint in (ANY_PORT, f"ipc://{tmp_path}/s"):
        with LiveRoom(endpoint=endpoint) as room:
            with pytest.raises(SrccountError, match=f"{room.endpoint} is already in use"):
                Publisher(room.endpoint)
            with subscribe(room.endpoint) as messages:
                assert messages.receive(60)


def test_an_ipc_bind_replaces_a_dead_socket_but_no_file(tmp_path):
    (tmp_path / "notes").write_text("kept")
    with pytest.raises(InputError, match="not a socket"):
        Publisher(f"ipc://{tmp_path}/notes")
    with socket.socket(socket.AF_UNIX) as crashed:
        crashed.bind(str(tmp_path / "s"))
    Publisher(f"ipc://{tmp_path}/s").close()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


@pytest.mark.parametrize("endpoint", ["5556", "127.0.0.1:5556", "tcp://127.0.0.1", "tcp://127.0.0.1:70000", "ipc://"])
def test_a_mistyped_endpoint_is_refused(endpoint):
    for use in (Publisher, subscribe):
        with pytest.raises(InputError, match="HOST:PORT"):
            use(endpoint)


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0"])
def test_binding_beyond_loopback_needs_keys_or_insecure(host):
    with pytest.raises(InputError, match="--insecure"):
        Publisher(f"tcp://{host}:*")


def test_keys_are_private_and_never_replaced(tmp_path):
    assert srccount("keys", tmp_path / "new" / "wall", umask=0).returncode == 0
    files = {file: file.read_bytes() for file in (tmp_path / "new").iterdir()}
    assert {file.name: stat.S_IMODE(file.stat().st_mode) for file in files} == {
        "wall.key": 0o600,
        "wall.key_secret": 0o600,
    }
    again = srccount("keys", tmp_path / "new" / "wall")
    assert again.returncode == 2 and "wall.key exists" in again.stderr
    assert files == {file: file.read_bytes() for file in files}


def test_only_a_reader_with_an_allowed_key_gets_anything(tmp_path, plain_socket):
    room_public, room_secret = create_keys(tmp_path / "room")
    _, stranger_secret = create_keys(tmp_path / "stranger")
    wall_public, wall_secret = create_keys(tmp_path / "allowed" / "wall")
    wall_public.write_bytes(b"\xef\xbb\xbf" + wall_public.read_bytes().replace(b"\n", b"\r\n"))  # sent via Windows
    with (
        LiveRoom(security=load_security(room_secret, [tmp_path / "allowed"])) as room,
        subscribe(room.endpoint, key=stranger_secret, server_key=room_public) as stranger,
        subscribe(room.endpoint) as keyless,
        running("watch", "--json", room.endpoint, "--key", wall_secret, "--server-key", room_public) as wall,
    ):
        public, secret = zmq.auth.load_certificate(wall_secret)
        server, _ = zmq.auth.load_certificate(room_public)
        assert plain_socket(room.endpoint, curve_publickey=public, curve_secretkey=secret, curve_serverkey=server).poll(
            60_000
        )
        wait_until(lambda: len(wall.lines) > 20)
        assert stranger.receive(0.2) is None and keyless.receive(0.2) is None


def test_wrong_keys_are_explained(tmp_path):
    public, secret = create_keys(tmp_path / "room")
    (tmp_path / "empty").mkdir()
    (tmp_path / "overflow.key").write_text(f'public-key = "{"#" * 40}"')
    for key, allow, cause in [
        (secret, [], "needs --allow"),
        (None, [public], "needs --key"),
        (public, [public], "no secret key"),
        (secret, [tmp_path / "empty"], r"no \.key file"),
        (secret, [tmp_path / "absent.key"], "No such file"),
        (secret, [tmp_path / "overflow.key"], "no public key"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_security(key, allow)
    with pytest.raises(InputError, match="--server-key"):
        subscribe(ANY_PORT, key=secret)


def test_keys_are_read_as_we_and_zeromq_write_them_and_as_people_edit_them(tmp_path):
    for public_file, secret_file in (create_keys(tmp_path / "ours"), zmq.auth.create_certificates(tmp_path, "theirs")):
        public_file, secret_file = tmp_path / public_file, tmp_path / secret_file
        public, secret = zmq.auth.load_certificate(secret_file)
        assert read_key_pair(secret_file) == (public, secret)
        public_file.write_bytes(public_file.read_bytes().replace(public + b'"', public + b'"  # the "wall"'))
        assert read_public_key(public_file) == public


@pytest.mark.parametrize("text", [b"", b"public-key", b'public-key = "00000"', b"public-key = " + b"\xff" * 40])
def test_a_damaged_key_is_named(tmp_path, text):
    (tmp_path / "wall.key").write_bytes(text)
    with pytest.raises(InputError, match=r"wall\.key holds no public key"):
        read_public_key(tmp_path / "wall.key")


def test_keys_that_do_not_fit_on_the_disk_leave_nothing_behind(tmp_path):
    full = srccount("keys", tmp_path / "wall", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    assert full.returncode and "wall.key_secret" in full.stderr
    assert not list(tmp_path.iterdir())


def test_readers_get_in_where_the_event_loop_cannot_watch_a_socket(tmp_path, monkeypatch):
    """As on Windows."""
    monkeypatch.setattr(asyncio.SelectorEventLoop, "add_reader", asyncio.AbstractEventLoop.add_reader)
    public, secret = create_keys(tmp_path / "room")
    with (
        LiveRoom(security=load_security(secret, [public])) as room,
        subscribe(room.endpoint, key=secret, server_key=public) as messages,
    ):
        assert messages.receive(60)


@pytest.mark.parametrize(("code", "exit_status"), [(errno.EADDRNOTAVAIL, 1), (errno.ENODEV, 1), (errno.EACCES, 2)])
def test_an_address_that_is_not_up_yet_is_no_wrong_config(monkeypatch, code, exit_status):
    """The unit restarts the service after any exit status but 2."""

    def refuse(*_):
        raise zmq.ZMQError(code)

    monkeypatch.setattr(zmq.Socket, "bind", refuse)
    with pytest.raises(SrccountError, match="Can't bind") as refusal:
        Publisher(ANY_PORT)
    assert refusal.value.exit_status == exit_status
