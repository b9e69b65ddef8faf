"""Ids stay with seats."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt.paper.seats import Seats


def repeat(seats, azimuths_deg, steps):
    return [seats.assign(azimuths_deg) for _ in range(steps)][-1]


def test_a_seat_keeps_its_id_through_minutes_of_silence():
    seats = Seats()
    first, second = repeat(seats, [355, 180], 50)
    repeat(seats, [], 6000)
    assert seats.assign([172, 5]) == [second, first]


def test_another_seat_never_gets_an_old_id():
    seats = Seats()
    old = repeat(seats, [60], 50)
    repeat(seats, [], 100)
    assert seats.assign([85]) != old


def test_a_walker_keeps_their_id_while_passing_an_empty_seat():
    seats = Seats()
    sitter = repeat(seats, [0], 500)
    assert len({seats.assign([azimuth_deg])[0] for azimuth_deg in np.arange(-60, 60, 1.5)} - set(sitter)) == 1
    assert seats.assign([0]) == sitter


def test_a_passing_phantom_does_not_take_over_a_seat():
    seats = Seats()
    own = repeat(seats, [60], 300)
    repeat(seats, [60, 71], 3)
    repeat(seats, [], 100)
    assert seats.assign([67]) == own


def test_a_seat_in_use_outlasts_any_number_of_others():
    seats = Seats()
    own = repeat(seats, [10], 5)
    crowd = seats.assign([10, *[200] * 500])
    assert len(set(crowd)) == 501
    assert seats.assign([10]) == own


@given(st.lists(st.lists(st.floats(-720, 720), max_size=8), max_size=30))
def test_talkers_never_share_an_id(steps):
    seats = Seats()
    for azimuths_deg in steps:
        assert len(set(seats.assign(azimuths_deg))) == len(azimuths_deg)
