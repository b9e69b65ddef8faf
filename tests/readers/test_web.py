import http.client
import json
import socket
import urllib.error
import urllib.request
from contextlib import closing

import pytest
from playwright.sync_api import expect

from srccount_rt.messages import Problem, Sector, encode
from srccount_rt.readers.web.server import page_in_background
from tests.helpers import free_port, srccount
from tests.network import LiveRoom, as_map, estimate, malformed, raw_publisher, status, talker, web
from tools.rig.fleet import chromium

MARKUP = '<img src=x onerror="document.title=1">%'
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    errors = []
    with closing(browser.new_page()) as page:
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def get(url, **headers):
    return urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=60)


def maps(stream):
    return (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))


def test_the_stream_has_the_present_then_messages_and_events_and_no_rubbish():
    first, second = status(), estimate(sources=[talker()])
    with raw_publisher() as (publisher, endpoint), web(endpoint) as server:
        publisher.recv()
        publisher.send_multipart(encode(first))
        with socket.create_connection(("127.0.0.1", server.port)) as stranger:
            stranger.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        with get(server.url + "events?room=room") as stream:
            heard = maps(stream)
            assert next(heard) == as_map(first)
            for frames in [*malformed(), encode(status(room="elsewhere")), encode(second)]:
                publisher.send_multipart(frames)
            assert next(heard) == as_map(second)
            assert [next(heard)["event"] for _ in range(2)] == ["count_changed", "talker_started"]
            assert server.end() == 0


def test_a_listener_that_stops_reading_is_cut_off_and_the_others_miss_nothing():
    with raw_publisher() as (publisher, endpoint), web(endpoint) as server:
        publisher.recv()
        publisher.send_multipart(encode(status()))
        with get(server.url + "events") as stalled, get(server.url + "events") as stream:
            heard = maps(stream)
            next(heard)
            for first in range(1, 200, 15):  # 40 MB in all
                burst = range(first, first + 15)
                for seq in burst:
                    publisher.send_multipart(encode(status(seq, problems=(Problem("long", "x" * 200_000),))))
                statuses = (found["seq"] for found in heard if found["type"] == "status")
                assert [next(statuses) for _ in burst] == list(burst)
            with pytest.raises((ConnectionError, http.client.IncompleteRead)):
                stalled.read()


def test_a_foreign_host_is_refused():
    with LiveRoom() as room, web(room.endpoint, "--allow-host", "wall.example") as server:
        for host in ("localhost", f"localhost:{server.port}", "[::1]:80", "Wall.example"):
            assert get(server.url, Host=host).status == 200
        for path in ("", "events", "main.js"):
            for host in ("other.example", "127.0.0.1.other.example", "localhost@other.example", ""):
                with pytest.raises(urllib.error.HTTPError, match="403"):
                    get(server.url + path, Host=host)
        taken = srccount("web", room.endpoint, "--listen", f"127.0.0.1:{server.port}")
        assert taken.returncode == 1 and f"{server.port}: Address already in use" in taken.stderr


def test_listening_beyond_loopback_needs_insecure():
    done = srccount("web", "--listen", "0.0.0.0:0")
    assert done.returncode == 2 and "--insecure" in done.stderr


def test_talk_quiet_unknown_and_stale_all_look_different(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    sources = [talker(1, 90.0, zone="lectern"), talker(2, 180.0, speaking=False)]
    with (
        LiveRoom(sources=sources, zones=(Sector("lectern", 340, 100),)) as room,
        page_in_background(room.endpoint, "127.0.0.1:0") as url,
    ):
        page.goto(url)
        expect(page.locator("#headline")).to_have_text("Talker 1 (lectern) is speaking")
        expect(page.locator(".zone textPath")).to_have_text("lectern")
        expect(page.locator("#shares .percent")).to_have_text("100%")
        above, left = (seat.bounding_box() for seat in page.locator(".seat").all())
        assert above["y"] < left["y"] and above["x"] > left["x"]
        colours = set()
        for change, look, mark, words in [
            ({}, "talk", "2", "Listening"),
            ({"sources": []}, "quiet", "0", "Nobody is talking"),
            ({"state": "no_signal", "problems": (Problem("muted", "all is silent"),)}, "unknown", "?", "All is silent"),
            ({"silent": True}, "stale", "–", "No news from this room"),
        ]:
            vars(room).update(change)
            expect(page.locator("#room")).to_have_attribute("data-look", look)
            expect(page.locator("#count")).to_have_text(mark)
            expect(page.locator("#room")).to_contain_text(words)
            colours.add(page.locator("#count").evaluate("count => getComputedStyle(count).fill"))
    assert len(colours) == 4
    assert all(request.startswith(url) for request in requests)


def test_the_overview_leads_to_rooms_and_names_stay_text_on_a_dark_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    with (
        LiveRoom(MARKUP, [talker(zone=MARKUP)], zones=(Sector(MARKUP, 0, 360),)) as odd,
        LiveRoom("Annex") as annex,
        web(odd.endpoint, annex.endpoint) as server,
    ):
        odd.problems = (Problem("clipping", MARKUP),)
        page.goto(server.url)
        expect(page.locator("#totals")).to_have_text("1 in conversation · 1 quiet · 0 not known")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.fill("#search", "IMG")
        expect(page.locator(".card h2")).to_have_text([MARKUP])
        page.click(".card")
        for selector in ("#name", "#problems", ".who", ".zone textPath"):
            expect(page.locator(selector)).to_have_text(MARKUP)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert max(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)")) < 50


def test_the_page_reconnects_by_itself(page):
    port = free_port()
    with LiveRoom(sources=[talker()]) as room:
        with web(room.endpoint, port=port) as server:
            page.goto(server.url)
            expect(page.locator("#count")).to_have_text("1")
        expect(page.locator("#offline")).to_be_visible()
        expect(page.locator("#count")).to_have_text("–")
        room.sources = []
        with web(room.endpoint, port=port):
            expect(page.locator("#count")).to_have_text("0")
            expect(page.locator("#offline")).to_be_hidden()
