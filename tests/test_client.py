import asyncio
import subprocess
import sys

from srccount_rt.client import MOST_FRAME_BYTES, subscribe
from srccount_rt.events import events, events_async
from srccount_rt.messages import encode
from srccount_rt.transport.run_filter import CLASH, MOST_ROOMS, RunFilter
from tests.helpers import free_port
from tests.network import LiveRoom, estimate, malformed, raw_publisher, status, talker


def test_repeats_and_malformed_messages_are_skipped(caplog):
    first, second, third = status(0), estimate(0), estimate(1)
    with raw_publisher() as (socket, endpoint), subscribe(endpoint) as messages:
        socket.recv()
        for frames in [*map(encode, (first, second, first, second)), *malformed(), encode(third)]:
            socket.send_multipart(frames)
        assert [messages.receive(60) for _ in range(3)] == [first, second, third]
        assert messages.dropped.count == len(malformed())
    assert caplog.text.count("malformed") == 1


def test_a_huge_frame_does_not_end_the_subscription():
    with raw_publisher() as (socket, endpoint), subscribe(endpoint) as messages:
        socket.recv()
        socket.send_multipart(encode(status(0)))
        assert messages.receive(60).seq == 0
        socket.send_multipart([b"room/status", bytes(MOST_FRAME_BYTES + 1)])
        for seq in range(1, 600):
            socket.send_multipart(encode(status(seq)))
            if messages.receive(0.1):
                return
    raise AssertionError("nothing came after the huge frame")


def test_a_service_may_start_later_and_restart():
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with subscribe(endpoint) as messages:
        assert messages.receive(0) is None
        happenings = events(messages)
        with LiveRoom(endpoint=endpoint, sources=[talker()]):
            assert next(happenings).count == 1
        with LiveRoom(endpoint=endpoint, run_id="b"):
            assert next(event for event in happenings if event.event == "feed_restarted").run_id == "b"


def test_asyncio_reads_several_rooms_and_survives_cancelling():
    async def read(endpoints):
        async with subscribe(*endpoints) as messages:
            seqs = {"east": [], "west": []}
            while min(map(len, seqs.values())) < 10:
                try:
                    message = await asyncio.wait_for(anext(messages), 0.01)
                except TimeoutError:
                    continue
                if message.type == "estimate":
                    seqs[message.room].append(message.seq)
            async for event in events_async(messages):
                return seqs, event

    with LiveRoom("east") as east, LiveRoom("west") as west:
        seqs, event = asyncio.run(read([east.endpoint, west.endpoint]))
    assert all(heard == list(range(heard[0], heard[-1] + 1)) for heard in seqs.values())
    assert (event.event, event.count) == ("count_changed", 0)


def test_two_services_under_one_name_are_reported_and_not_mixed(caplog):
    with (
        LiveRoom(run_id="a") as one,
        LiveRoom(run_id="b") as other,
        subscribe(one.endpoint, other.endpoint) as messages,
    ):
        heard = []
        while not (heard and CLASH in getattr(heard[-1], "problems", ())):
            heard.append(messages.receive(60))
    assert len({message.run_id for message in heard}) == 1
    assert "both named 'room'" in caplog.text


def passed(*spans, extra=()):
    """What gets through when each run sends ten statuses a second over (run_id, first step, last step)."""
    runs, heard = RunFilter(), []
    for step in range(100):
        due = [status(step - first, run_id=run_id) for run_id, first, last in spans if first <= step <= last]
        for message in due + [message for at, message in extra if at == step]:
            heard += runs.admit(message, step / 10)
        heard += runs.settle(step / 10)
    return heard


def test_a_quick_restart_after_a_crash_is_no_clash_and_loses_nothing(caplog):
    heard = passed(("a", 0, 20), ("b", 19, 99))
    assert [(m.run_id, m.seq) for m in heard] == [("a", n) for n in range(21)] + [("b", n) for n in range(81)]
    assert not caplog.text and not any(message.problems for message in heard)


def test_a_run_that_follows_a_clean_stop_is_not_held_back():
    runs = RunFilter()
    runs.admit(status(5, "stopped"), 0)
    assert [message.run_id for message in runs.admit(status(0, run_id="b"), 0.1)] == ["b"]


def test_the_second_of_two_services_takes_over_when_the_first_stops(caplog):
    heard = passed(("a", 0, 60), ("b", 10, 99), extra=[(61, status(61, "stopped"))])
    assert "".join(message.run_id for message in heard) == "a" * 62 + "b" * 39
    assert CLASH in heard[50].problems and not heard[-1].problems
    assert caplog.text.count("both named") == 1


def test_endless_new_names_take_bounded_memory():
    runs = RunFilter()
    for number in range(MOST_ROOMS + 1):
        runs.admit(status(room=str(number)), 0)
    assert runs.admit(status(room="0"), 0), "the oldest room is forgotten, so its repeat is new"
    assert not runs.admit(status(room=str(MOST_ROOMS)), 0)


def test_readers_load_nothing_heavy():
    code = "import sys, srccount_rt.cli.watch, srccount_rt.readers.terminal, srccount_rt.events; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "sounddevice", "aiohttp"} & set(loaded)
