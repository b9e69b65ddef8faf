"""The seats that have peaks in the window, and what speaks for and against each being a person."""

import math

import numpy as np
from numpy import float32

from srccount_rt import kernel, seat_model
from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.kernel import CAPACITY, MOST_SEATS, Indices, Window
from srccount_rt.localize.weights import Floats
from srccount_rt.seat_model import Doubles, point_of
from srccount_rt.track import peaks
from srccount_rt.track.features import FEATURE, FEATURES
from srccount_rt.track.space import DISC, LINE, Space, from_point

# The columns of the tracks. X and Y are the horizontal part of the direction where it was last heard.
# VOTES is a sum over its peaks, and REACH, HEIGHT and POWER are means.
SEAT, X, Y, POINT_X, POINT_Y, REACH, HEIGHT, VOTES, RESTLESS, POWER = range(10)
LEAST_MASS = 0.1
_HEARD_VOTES, _WALK = 0.25, 0.15
_NEARBY = math.radians(20)


@compiled
def measure_tracks(window: Window, space: Space) -> tuple[Doubles, Floats, Indices]:
    """The tracks, their features but for the map and the footprints, and each one's neighbour or -1."""
    observations, labels, posteriors, seats, counters = window
    masses, track_of = np.zeros(counters[kernel.USED]), np.full(counters[kernel.USED], -1)
    for n in range(counters[kernel.FIRST], counters[kernel.END]):
        masses[labels[n % CAPACITY]] += observations[n % CAPACITY, seat_model.WEIGHT]
    count, total_mass = 0, 0.0
    for seat in range(len(masses)):
        total_mass += masses[seat]
        if masses[seat] > LEAST_MASS:
            track_of[seat], count = count, count + 1
    tracks, features = np.zeros((count, POWER + 1)), np.zeros((count, FEATURES), float32)
    weights = np.zeros((count, WINDOW_STEPS), float32)  # by age
    for seat in range(len(masses)):
        track = track_of[seat]
        if track >= 0:
            row, own = features[track], tracks[track]
            x, y = point_of(posteriors, seats[seat, kernel.NEWEST])
            own[SEAT], own[POINT_X], own[POINT_Y] = seat, x, y
            own[X], own[Y] = from_point(space, x, y)
            own[RESTLESS] = posteriors[seats[seat, kernel.NEWEST], seat_model.RESTLESS]
            row[FEATURE.aperture_m], row[FEATURE.along] = space.aperture_m, min(x * x + y * y, 1)
            row[FEATURE.is_line], row[FEATURE.is_disc] = space.kind == LINE, space.kind == DISC
            row[FEATURE.mass], row[FEATURE.other_mass] = masses[seat], total_mass - masses[seat]
            row[FEATURE.oldest_age], row[FEATURE.strongest_weight], row[FEATURE.best_spoke_logit] = -1, 1, -30
            _describe_seat(window, seat, row)
    for n in range(counters[kernel.FIRST], counters[kernel.END]):
        track = track_of[labels[n % CAPACITY]]
        if track >= 0:
            _add_peak(window, n % CAPACITY, tracks, features, weights, track)
            # The map's peak lingers after a voice stops, and a walker's filter would stride on through it.
            if observations[n % CAPACITY, peaks.VOTES] > _HEARD_VOTES and features[track, FEATURE.travel] > _WALK**2:
                x, y = point_of(posteriors, MOST_SEATS + n % CAPACITY)
                tracks[track, X], tracks[track, Y] = from_point(space, x, y)
    neighbours = np.full(count, -1)
    for track in range(count):
        row = features[track]
        row[FEATURE.density] = row[FEATURE.mass] / (row[FEATURE.oldest_age] - row[FEATURE.newest_age] + 1)
        tracks[track, REACH] /= row[FEATURE.peak_votes] + 1e-9
        tracks[track, HEIGHT] /= row[FEATURE.peak_votes] + 1e-9
        tracks[track, VOTES] = row[FEATURE.peak_votes] * row[FEATURE.mass]
        row[FEATURE.reach] = tracks[track, REACH]
        for age in range(5):
            row[FEATURE.weight_at_age_0 + age] = weights[track, age]
        for age in range(4):
            row[FEATURE.doubt_at_age_0 + age] = 1 - weights[track, age]
        neighbours[track] = _compare_with_neighbour(tracks, features, weights, track)
    return tracks, features, neighbours


@compiled
def _describe_seat(window: Window, seat: int, row: Floats) -> None:
    posteriors, now = window.posteriors, window.seats[seat, kernel.NEWEST]
    walking = row[FEATURE.walking] = posteriors[now, seat_model.WALKING]
    row[FEATURE.variance] = (
        walking * posteriors[now, seat_model.WALK_VARIANCE] + (1 - walking) * posteriors[now, seat_model.STILL_VARIANCE]
    )
    row[FEATURE.earlier_clear_mass] = min(posteriors[seat, seat_model.CLEAR_MASS], 40)
    row[FEATURE.earlier_clearness] = posteriors[seat, seat_model.CLEAR_MASS] / (posteriors[seat, seat_model.MASS] + 1)
    (x, y), nearest, known = point_of(posteriors, now), 1.0, 0
    for other in range(window.counters[kernel.USED]):
        if other != seat and posteriors[window.seats[other, kernel.NEWEST], seat_model.CLEAR_MASS] >= kernel.KNOWN:
            other_x, other_y = point_of(posteriors, window.seats[other, kernel.NEWEST])
            nearest, known = min(nearest, (x - other_x) ** 2 + (y - other_y) ** 2), known + 1
    row[FEATURE.gap_to_known_seat], row[FEATURE.known_seats] = nearest, min(known, 7)


@compiled
def _add_peak(window: Window, peak: int, tracks: Doubles, features: Floats, weights: Floats, track: int) -> None:
    """Peaks come oldest first."""
    o, f = window.observations, features
    weight, age = o[peak, seat_model.WEIGHT], window.counters[kernel.NOW] - o[peak, seat_model.STEP]
    share, (x, y) = weight / f[track, FEATURE.mass], point_of(window.posteriors, MOST_SEATS + peak)
    if f[track, FEATURE.oldest_age] < 0:
        f[track, FEATURE.oldest_age] = age
        f[track, FEATURE.travel] = (x - tracks[track, POINT_X]) ** 2 + (y - tracks[track, POINT_Y]) ** 2
    weights[track, int(age)], f[track, FEATURE.newest_age] = weight, age
    f[track, FEATURE.clear_mass] += weight**4
    f[track, FEATURE.strongest_weight] = min(f[track, FEATURE.strongest_weight], 1 - weight)
    f[track, FEATURE.best_spoke_logit] = max(f[track, FEATURE.best_spoke_logit], o[peak, peaks.SPOKE_LOGIT])
    f[track, FEATURE.mean_age] += share * age
    f[track, FEATURE.mean_spoke_logit] += share * o[peak, peaks.SPOKE_LOGIT]
    f[track, FEATURE.mean_variance] += share * o[peak, seat_model.VARIANCE]
    f[track, FEATURE.scatter] += share * ((o[peak, seat_model.X] - x) ** 2 + (o[peak, seat_model.Y] - y) ** 2)
    f[track, FEATURE.peak_votes] += share * o[peak, peaks.VOTES]
    tracks[track, REACH] += share * o[peak, peaks.VOTES] * o[peak, peaks.REACH]
    tracks[track, HEIGHT] += share * o[peak, peaks.VOTES] * o[peak, peaks.HEIGHT]
    tracks[track, POWER] += share * o[peak, peaks.POWER]


@compiled
def _compare_with_neighbour(tracks: Doubles, features: Floats, weights: Floats, track: int) -> int:
    """A side peak lies beside a stronger one, and sounds with it; a walker's trail lies behind a newer one."""
    closest, nearness, neighbour = 0.01, 0.0, -1
    for other in range(len(tracks)):
        x, y = tracks[track, POINT_X] - tracks[other, POINT_X], tracks[track, POINT_Y] - tracks[other, POINT_Y]
        near, mass = math.exp(-math.sqrt(x * x + y * y) / _NEARBY), features[other, FEATURE.mass]
        closeness = near * mass / (mass + features[track, FEATURE.mass])
        if other != track and closeness > closest:
            closest, nearness, neighbour = closeness, near, other
    if neighbour < 0:
        return neighbour
    own, rival, fade = features[track], features[neighbour], min(math.e * nearness, 1.0)
    own[FEATURE.neighbour_closeness], own[FEATURE.neighbour_nearness] = closest, nearness
    own[FEATURE.neighbour_is_newer] = fade * (own[FEATURE.mean_age] - rival[FEATURE.mean_age])
    own[FEATURE.neighbour_took_over] = fade * min(max(own[FEATURE.newest_age] - rival[FEATURE.oldest_age], -15), 15)
    own[FEATURE.neighbour_handed_over] = fade * min(max(rival[FEATURE.newest_age] - own[FEATURE.oldest_age], -15), 15)
    own[FEATURE.neighbour_walking] = fade * rival[FEATURE.walking]
    own[FEATURE.neighbour_spoke_logit] = fade * (rival[FEATURE.mean_spoke_logit] - own[FEATURE.mean_spoke_logit])
    own[FEATURE.neighbour_speaks] = fade * weights[neighbour, 0]
    for age in range(WINDOW_STEPS):
        own[FEATURE.neighbour_at_once] += fade * weights[track, age] * weights[neighbour, age] / own[FEATURE.mass]
    return neighbour
