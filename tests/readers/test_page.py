"""The page, in Chromium."""

import json
import re
import signal
import time
import urllib.error
from contextlib import ExitStack, closing, contextmanager
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from srccount_rt.events import STALE_S
from srccount_rt.messages import Area, ArrayPlace, Problem, Sector
from srccount_rt.readers.web.server import page_in_background
from srccount_rt.track.zones import with_zones
from tests.helpers import free_port, wait_until
from tests.network import running, talker, web
from tests.readers.staged_room import StagedRoom, seated
from tools.rig.fleet import Mosquitto, chromium

MARKUP = '<img src=x onerror="document.title=1">%'
PHONE = {"width": 360, "height": 740}
expect.set_options(timeout=60_000)

# Each visible text's size on the screen, and its contrast with what lies behind it (WCAG 2's formula).
LEGIBILITY = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const rgba = (colour) => {
    pen.clearRect(0, 0, 1, 1);
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data];
  };
  const linear = (c) => (c <= 10.31 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const seat = element.matches("text") && element.parentElement.querySelector(":scope > .seat");
    const colour = rgba(seat ? getComputedStyle(seat).fill : getComputedStyle(element).backgroundColor);
    return colour[3] ? colour : behind(element.parentElement);
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const texts = [...document.querySelectorAll("main *")].filter((one) => hasText(one) && one.getClientRects().length);
  return texts.map((one) => {
    const style = getComputedStyle(one);
    const drawn = one.closest("text")?.getScreenCTM();
    const lights = [light(rgba(drawn ? style.fill : style.color)), light(behind(one))];
    return [one.textContent, parseFloat(style.fontSize) * (drawn?.a ?? 1), Math.max(...lights) / Math.min(...lights)];
  });
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    errors = []
    with closing(browser.new_context(viewport={"width": 1100, "height": 700})) as context:
        context.on("weberror", lambda error: errors.append(error.error))
        context.set_default_timeout(60_000)
        yield context.new_page()
    assert not errors


@contextmanager
def shown(page, room):
    with room, page_in_background(room.endpoint, "127.0.0.1:0") as url:
        page.goto(url)
        expect(page.locator("#name")).to_have_text(room.room)
        yield url


def snapshot(page, script, is_ready):
    """A result of the script, taken while the room was shown. A busy machine may stall the page for a moment."""
    return wait_until(lambda: (found := page.evaluate(script)) and is_ready(found) and found)


def centres(page, selector, count):
    boxes = f"[...document.querySelectorAll('{selector}')].map((one) => one.getBoundingClientRect())"
    script = boxes + ".map((box) => ({x: box.x + box.width / 2, y: box.y + box.height / 2}))"
    return snapshot(page, script, lambda found: len(found) == count)


def card(page, name):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=name, exact=True))


def speaks(seconds, *arguments, **options):
    return [[talker(*arguments, **options)]] * seconds


def test_talk_quiet_unknown_and_stale_all_look_different(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    room = StagedRoom(sources=[talker(1, 90.0, zone="lectern"), talker(2, 180.0, speaking=False)])
    with shown(page, room) as url:
        expect(page.locator("#headline")).to_have_text("Seat 1 (lectern, 90°) is speaking")
        above, left = centres(page, ".seat", 2)
        assert above["y"] < left["y"] and above["x"] > left["x"]
        muted = {"state": "no_signal", "problems": (Problem("muted", "all is silent"),)}
        colours = set()
        for change, look, mark, words in [
            ({}, "talk", "2", "Listening"),
            ({"sources": []}, "quiet", "0", "Nobody is talking"),
            ({"fields": muted}, "faulty", "?", "All is silent"),
            ({"silent": True}, "stale", "–", "No news from this room"),
        ]:
            vars(room).update(change)
            expect(page.locator("#room")).to_have_attribute("data-look", look)
            expect(page.locator("#count")).to_have_text(mark)
            expect(page.locator("#room")).to_contain_text(words)
            script = "[room.dataset.look, getComputedStyle(count).fill]"
            colours.add(snapshot(page, script, lambda found, look=look: found[0] == look)[1])
    assert len(colours) == 4
    assert all(request.startswith(url) for request in requests)


def test_the_shares_are_the_meeting_s_after_a_reload_and_a_restart(page):
    with shown(page, room := StagedRoom()):
        walk = speaks(24, 3, 300.0, zone="door") + speaks(8, 3, 250.0, zone="desk")
        room.play(speaks(37, 1, 60.0) + speaks(30, 2, 170.0) + walk)
        page.reload()
        expect(page.locator("#shares .percent")).to_have_text(["37%", "30%", "32%"])
        expect(page.locator("#shares .who").last).to_have_text("door 75%, desk 25%")
        room.restart([talker(1, 172.0)])
        expect(page.locator("#headline")).to_have_text("Seat 2 (172°) is speaking")
        expect(page.locator("#shares .spoke small")).to_have_text(["1 turn", re.compile(r"\d+ turns"), "1 turn"])


def test_every_seat_has_a_share_and_a_colour_and_all_is_legible_on_a_phone(page):
    page.set_viewport_size(PHONE)
    everyone = [seated(id, 18.0 * id - 9, (id % 5, id // 5, 1.2), id % 2 == 0) for id in range(1, 21)]
    problems = (Problem("clipping", "too loud"),)
    room = StagedRoom(sources=everyone, zones=(Sector("window", 20, 110),), problems=problems, sending_audio=True)
    with shown(page, room):
        room.play([[seated(one.id, one.azimuth_deg, one.position_m)] for one in everyone])
        expect(page.locator("#shares li")).to_have_count(20)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.reload()
            expect(page.locator("#compass .talker")).to_have_count(20)
            colours = page.locator(".badge").evaluate_all("all => all.map((one) => getComputedStyle(one).borderColor)")
            texts = snapshot(page, LEGIBILITY, lambda texts: "Counting, with a problem" in str(texts))
            assert len(set(colours)) == 20 and {"90°", "110°", "20"} <= {text for text, _, _ in texts}
            assert [text for text in texts if text[1] < 12 or text[2] < 4.5] == []
            assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_fleet_shows_stops_failures_and_a_dead_broker_for_what_they_are(page, tmp_path):
    dead = {"state": "degraded", "problems": (Problem("dead_channel", "channel 2 is silent"),)}
    with ExitStack() as stack:
        rooms = [StagedRoom("a", [talker()]), StagedRoom("b"), StagedRoom("c"), StagedRoom("d", **dead)]
        broker = stack.enter_context(Mosquitto(tmp_path, free_port()))
        endpoints = [stack.enter_context(room).endpoint for room in rooms]
        stack.enter_context(running("mqtt", *endpoints, "--broker", broker.address))
        with web("--broker", broker.address) as first:
            page.goto(first.url)
            expect(page.locator("#totals")).to_have_text("1 in conversation · 2 quiet · 1 in trouble")
            rooms[1].stop()
            rooms[2].stop(Problem("fault", "the disk is on fire"))
            expect(page.locator(".card .brief")).to_have_text(["1 talker", "Stopped", "Failed", "Needs attention"])
        server = stack.enter_context(web("--broker", broker.address))  # it has only what the broker retains
        page.goto(server.url)
        expect(page.locator(".card .brief")).to_have_text(["1 talker", "Stopped", "Failed", "Needs attention"])
        expect(page.locator(".card .problem")).to_have_text(["", "", "The disk is on fire", "Channel 2 is silent"])
        page.check("#trouble-first")
        page.reload()
        expect(page.locator(".card h2")).to_have_text(["c", "d", "a", "b"])
        for number in (signal.SIGSTOP, signal.SIGKILL):
            expect(page.locator("#fault")).to_be_hidden()
            broker.process.send_signal(number)
            expect(page.locator("#fault")).to_contain_text(f"The broker at {broker.address}")
            expect(page.locator("#totals")).to_have_text("4 not known")
            with pytest.raises(urllib.error.HTTPError, match="503"):
                urlopen(server.url + "healthz", timeout=60)
            broker.process.send_signal(signal.SIGCONT)


def test_a_frozen_server_takes_the_blame_and_its_backlog_is_never_live(page):
    port = free_port()
    with StagedRoom(sources=[talker()]) as room:
        with web(room.endpoint, port=port) as server:
            page.goto(server.url)
            expect(page.locator("#count")).to_have_text("1")
            server.process.send_signal(signal.SIGSTOP)
            try:
                room.sources = [talker(), talker(2, 200.0)]
                page.wait_for_timeout(300)
                room.silent, old_at = True, time.monotonic() + STALE_S + 0.5
                expect(page.locator("#fault")).to_contain_text("The web server isn't answering")
                expect(page.locator("#state")).to_have_text("Not known")
                time.sleep(max(0, old_at - time.monotonic()))
                page.evaluate("""() => {
                  window.marks = [];
                  const count = document.getElementById("count");
                  new MutationObserver(() => marks.push(count.textContent)).observe(count, { childList: true });
                }""")
            finally:
                server.process.send_signal(signal.SIGCONT)
            expect(page.locator("#fault")).to_be_hidden()
            page.wait_for_timeout(500)
            assert not any(mark.isdigit() for mark in page.evaluate("marks"))
        expect(page.locator("#fault")).to_be_visible()
        room.sources, room.silent = [], False
        with page_in_background(room.endpoint, f"127.0.0.1:{port}"):
            expect(page.locator("#count")).to_have_text("0")
            expect(page.locator("#fault")).to_be_hidden()


def test_the_zone_that_wins_is_the_one_that_shows(page):
    sectors = (Sector("desk", 340, 40), Sector("fan", 80, 120, ignore=True), Sector("all", 0, 360))
    areas = (
        Area("TV", ((2, 2), (3, 2), (3, 3), (2, 3)), ignore=True),
        Area("stage", ((0, 0), (1, 0), (1, 4), (0, 4))),
        Area("floor", ((0, 0), (5, 0), (5, 4), (0, 4))),
    )
    on_top = """([picture, x, y]) => {
      const at = new DOMPoint(x, y).matrixTransform(document.getElementById(picture).getScreenCTM());
      return document.elementsFromPoint(at.x, at.y).find((one) => one.matches(".zone path, .area"))
        .closest(".zone, .area").querySelector("title").textContent;
    }"""
    with shown(page, StagedRoom(sources=[talker(1, 200.0, zone="all")], zones=sectors, areas=areas)):
        expect(page.locator("#shares .place")).to_have_text("all200°")
        points = {10: (96.5, -17), 100: (-17, -96.5), 180: (-98, 0), 350: (96.5, 17)}
        for azimuth_deg, point in points.items():
            kept = with_zones([talker(1, azimuth_deg)], sectors, ())
            assert page.evaluate(on_top, ["compass", *point]) == (kept[0].zone if kept else "fan (ignored)")
        assert [page.evaluate(on_top, ["plan", x, -220]) for x in (50, 250, 450)] == ["stage", "TV", "floor"]
        assert set(page.locator(".limit").all_text_contents()) == {"340°", "40°", "80°", "120°"}
        expect(page.locator("#zones")).to_contain_text("fan80° to 120°, ignored")
        for key in ("Ignored: nobody there is counted", "Not known: the room wasn't being counted"):
            expect(page.get_by_text(key)).to_be_visible()


def test_a_technician_sees_the_plan_the_channels_the_service_and_past_meetings(page, tmp_path):
    fields = {
        "arrays": (ArrayPlace("left", "ceiling", (1, 2, 2.7)), ArrayPlace("right", "ceiling", (5, 2, 2.7))),
        "channel_levels_db": (-40.2, None, -25.0),
        "playback_channels": (2,),
        "version": "9.8.7",
        "device": "USB Audio",
    }
    with StagedRoom(far_end=True, **fields) as room, web(room.endpoint, "--history", tmp_path / "h.db") as server:
        wait_until(lambda: json.load(urlopen(server.url + "healthz", timeout=60))["heard"])
        room.play(speaks(9, 1, 60.0) + speaks(3, 2, 170.0), ago_s=1800)
        room.play([[seated(3, 45.0, (5.0, 3.0, 1.2))]] * 3)
        wait_until(lambda: len(json.load(urlopen(server.url + "meetings", timeout=60))) == 2)
        page.goto(server.url)
        expect(page.locator("#headline")).to_have_text("The far end is speaking")
        expect(page.locator("#channels li")).to_have_text(["0-40 dB", "1silent", "2 reference-25 dB"])
        expect(page.locator("#about")).to_contain_text(re.compile(r"left, on the ceiling.*right.*USB Audio.*9\.8\.7"))
        left, right, seat = centres(page, ".array rect, #plan .seat", 3)
        assert left["x"] < right["x"] == pytest.approx(seat["x"], abs=1) and seat["y"] < right["y"]
        page.click("#past summary")
        expect(page.locator("#past .percent")).to_have_text(["75%", "25%"])
        expect(page.locator("#sending")).to_be_hidden()
        room.fields["sending_audio"] = True
        expect(page.locator("#sending")).to_be_in_viewport()


def test_talkers_and_meetings_that_have_gone_leave_nothing_in_the_page(page):
    tools, nodes = page.context.new_cdp_session(page), []
    with shown(page, room := StagedRoom()):
        for row in range(6):
            room.sources = [seated(10 * row + id, 40.0 * id, (id, row, 1.2)) for id in range(1, 9)]
            room.play([[]], ago_s=3600)  # a clock that is set back ends the meeting
            expect(page.locator("#shares .badge")).to_have_text([str(source.id) for source in room.sources])
            snapshot(page, "document.querySelectorAll('.talker').length", lambda count: count == 16)
            tools.send("HeapProfiler.collectGarbage")
            nodes.append(tools.send("Memory.getDOMCounters")["nodes"])
    assert min(nodes[-2:]) <= max(nodes[:2]) + 40, nodes  # a round makes over 200


@pytest.fixture(scope="module")
def building():
    """The page of twenty rooms, and of an endpoint at which nobody speaks."""
    names = [
        MARKUP,
        "東京本社第三会議室・東",
        "東京本社第三会議室・西",
        *(f"Conference room east {n}" for n in range(17)),
    ]
    with ExitStack() as stack:
        rooms = [stack.enter_context(StagedRoom(name, silent=True)) for name in [*names, "never"]]
        server = stack.enter_context(web(*(room.endpoint for room in rooms)))
        rooms[0].sources, rooms[0].silent = [talker(zone=MARKUP)], False
        rooms[0].fields = {"zones": (Sector(MARKUP, 0, 360),), "problems": (Problem("clipping", MARKUP),)}
        for room in rooms[1:-1]:
            room.stop(Problem("fault", "no such device"))
        server.never = rooms[-1].endpoint
        wait_until(lambda: json.load(urlopen(server.url + "healthz", timeout=60))["rooms"] == 20)
        yield server


def test_on_a_phone_a_room_opens_at_its_top_and_back_finds_the_place(page, building):
    page.set_viewport_size(PHONE)
    page.goto(building.url)
    expect(page.locator(".card")).to_have_count(21)
    cut = "all => all.filter((one) => one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight + 3)"
    assert page.locator(".card h2").evaluate_all(cut) == []
    wanted = card(page, "東京本社第三会議室・西")
    wanted.scroll_into_view_if_needed()
    assert (place := page.evaluate("scrollY")) > 500
    for back in (page.go_back, page.locator("#back").click):
        wanted.click()
        expect(page.locator("#name")).to_be_in_viewport(ratio=1)
        expect(page.locator("#problems")).to_be_in_viewport(ratio=1)
        back()
        expect(wanted).to_be_in_viewport()
        assert page.evaluate("scrollY") == place


def test_names_stay_text(page, building):
    page.goto(building.url)
    page.fill("#search", "IMG")
    expect(page.locator(".card h2")).to_have_text([MARKUP])
    page.click(".card")
    for selector in ("#name", "#problems", ".who", ".zone textPath", "#zones dt"):
        expect(page.locator(selector)).to_have_text(MARKUP)
    assert page.locator("img").count() == 0


def test_rooms_that_were_never_heard_have_cards(page, building):
    page.goto(building.url)
    expect(card(page, building.never)).to_contain_text("Never heard")
    page.goto(building.url + "?room=Conference room east 3&room=attic")
    expect(page.locator(".card .brief")).to_have_text(["Never heard", "Failed"])


def test_a_seventh_tab_loads_and_no_link_or_search_is_a_dead_end(page, building):
    for tab in [*(page.context.new_page() for _ in range(6)), page]:
        tab.goto(building.url + "#no%20such%")
        expect(tab.locator("#missing")).to_contain_text("No room named")
    expect(page.locator(".card")).to_have_count(21)
    page.fill("#search", "zzz")
    expect(page.locator("#no-match")).to_be_visible()
    page.click("#clear")
    expect(page.locator(".card")).to_have_count(21)
