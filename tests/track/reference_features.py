"""What each input of the tracker's two models means, in plain NumPy and before scaling."""

import numpy as np

from srccount_rt import kernel, seat_model
from srccount_rt.localize import localizer as vote
from srccount_rt.localize.network import SPEAKING, SPOKE
from srccount_rt.track import peaks
from srccount_rt.track.footprints import BAND_LEAK, nearest_cells
from srccount_rt.track.space import DISC, LINE, to_point


def array_features(space):
    return {"aperture_m": space.aperture_m, "is_line": space.kind == LINE, "is_disc": space.kind == DISC}


def points_of(votes, space):
    return np.reshape([to_point(space, x, y) for x, y in votes[:, :2].tolist()], (-1, 2))


def peak_features(point, other_points, logits, votes, space):
    """logits: the map's two, in the peak's cell."""
    offsets = points_of(votes, space) - point
    away = (offsets**2).sum(1)
    weights = votes[:, vote.TRUST] ** 2 * np.maximum(1 - away / peaks.RADIUS**2, 0)
    shares = weights / (weights.sum() + 1e-9)
    return array_features(space) | {
        "speaking_logit": logits[SPEAKING],
        "spoke_logit": logits[SPOKE],
        "votes": weights.sum(),
        "all_votes": (votes[:, vote.TRUST] ** 2).sum(),
        "scatter": shares @ away,
        "gap_to_votes": ((shares @ offsets) ** 2).sum(),
        "gap_to_other_peak": ((other_points - point) ** 2).sum(1).min(initial=4),
        "reach": shares @ np.hypot(votes[:, vote.X], votes[:, vote.Y]),
        "height_of_bands": shares @ votes[:, vote.BAND],
        "along": point @ point,
        "microphones": min(space.microphones, 8),
    }


def seat_features(window, seat):
    """With its `point`, and its peaks' `weights` by age."""
    rows = np.arange(*window.counters[[kernel.FIRST, kernel.END]]) % kernel.CAPACITY
    own = rows[window.labels[rows] == seat]
    heard, posteriors = window.observations[own], window.posteriors
    weights, ages = heard[:, seat_model.WEIGHT], (window.counters[kernel.NOW] - heard[:, seat_model.STEP]).astype(int)
    shares, by_age = weights / weights.sum(), np.bincount(ages, weights, 50)
    path = np.array([seat_model.point_of(posteriors, kernel.MOST_SEATS + row) for row in own])
    before, now = posteriors[seat], posteriors[kernel.MOST_SEATS + own[-1]]
    known = [
        row for row in np.delete(window.seats[:, kernel.NEWEST], seat) if posteriors[row, seat_model.CLEAR_MASS] >= 1.5
    ]
    peak_votes = shares @ heard[:, peaks.VOTES]
    return {
        "point": path[-1],
        "weights": by_age,
        "mass": weights.sum(),
        "clear_mass": (weights**4).sum(),
        "strongest_weight": 1 - weights.max(),
        "newest_age": ages.min(),
        "oldest_age": ages.max(),
        "mean_age": shares @ ages,
        "density": weights.sum() / (np.ptp(ages) + 1),
        **{f"weight_at_age_{age}": by_age[age] for age in range(5)},
        **{f"doubt_at_age_{age}": 1 - by_age[age] for age in range(4)},
        "best_spoke_logit": heard[:, peaks.SPOKE_LOGIT].max(),
        "mean_spoke_logit": shares @ heard[:, peaks.SPOKE_LOGIT],
        "mean_variance": shares @ heard[:, seat_model.VARIANCE],
        "scatter": shares @ ((heard[:, :2] - path) ** 2).sum(1),
        "peak_votes": peak_votes,
        "reach": shares @ (heard[:, peaks.VOTES] * heard[:, peaks.REACH]) / (peak_votes + 1e-9),
        "other_mass": window.observations[rows, seat_model.WEIGHT].sum() - weights.sum(),
        "along": min(path[-1] @ path[-1], 1),
        "variance": np.interp(
            now[seat_model.WALKING], [0, 1], now[[seat_model.STILL_VARIANCE, seat_model.WALK_VARIANCE]]
        ),
        "walking": now[seat_model.WALKING],
        "travel": ((path[-1] - path[0]) ** 2).sum(),
        "earlier_clear_mass": min(before[seat_model.CLEAR_MASS], 40),
        "earlier_clearness": before[seat_model.CLEAR_MASS] / (before[seat_model.MASS] + 1),
        "known_seats": min(len(known), 7),
        "gap_to_known_seat": min(
            [1, *(((path[-1] - seat_model.point_of(posteriors, row)) ** 2).sum() for row in known)]
        ),
    }


def neighbour_features(own, others):
    """The neighbour, or None, and the features. `own` and `others` are from `seat_features`."""
    nearness = [np.exp(-np.linalg.norm(own["point"] - other["point"]) / np.radians(20)) for other in others]
    closeness = [
        near * other["mass"] / (other["mass"] + own["mass"]) for near, other in zip(nearness, others, strict=True)
    ]
    if max(closeness, default=0) <= 0.01:
        return None, {}
    rival, near = others[np.argmax(closeness)], nearness[np.argmax(closeness)]
    faded = {
        "neighbour_is_newer": own["mean_age"] - rival["mean_age"],
        "neighbour_took_over": np.clip(own["newest_age"] - rival["oldest_age"], -15, 15),
        "neighbour_handed_over": np.clip(rival["newest_age"] - own["oldest_age"], -15, 15),
        "neighbour_walking": rival["walking"],
        "neighbour_spoke_logit": rival["mean_spoke_logit"] - own["mean_spoke_logit"],
        "neighbour_speaks": rival["weights"][0],
        "neighbour_at_once": own["weights"] @ rival["weights"] / own["mass"],
    }
    features = {name: min(np.e * near, 1) * value for name, value in faded.items()}
    return rival, features | {"neighbour_closeness": max(closeness), "neighbour_nearness": near}


def close_votes(votes, point, space):
    return votes[:, vote.TRUST] ** 2 @ np.maximum(1 - ((points_of(votes, space) - point) ** 2).sum(1) / 0.08**2, 0)


def footprint(history, cells, near):
    """Of the votes in the cells `near`: their weight by band and by age, and power by age. The newest step is first."""
    bands, votes, power = np.zeros(80), np.zeros(max(len(history), 50)), np.zeros(max(len(history), 50))
    for age, step in enumerate(history):
        weights = step[:, vote.TRUST] ** 2 * (nearest_cells(cells, step)[:, None] == near).sum(1)
        bands += (1 - BAND_LEAK) ** age * np.bincount(step[:, vote.BAND].astype(int), weights, 80)
        votes[age], power[age] = weights.sum(), weights @ np.exp(step[:, vote.LOUDNESS])
    return bands, votes[:50], power[:50]


def _mean_age(votes):
    return votes @ np.arange(50) / 50 / (votes.sum() + 1e-6)


def footprint_features(own, votes_beside):
    bands, votes, power = own
    return {
        "votes": votes.sum(),
        "votes_over_beside": votes.sum() / (votes_beside + 0.3),
        "evenness_over_bands": np.sqrt(bands).sum() ** 2 / (80 * (bands.sum() + 1e-6)),
        "evenness_over_time": np.sqrt(votes).sum() ** 2 / (50 * (votes.sum() + 1e-6)),
        "height_of_bands": bands @ np.arange(80) / 80 / (bands.sum() + 1e-6),
        "loudness": (power.sum() + 1e-6) / (votes.sum() + 1e-6),
        "age_of_votes": _mean_age(votes),
        "power_in_2_steps": power[:2].sum(),
        **{f"votes_in_{steps}_steps": votes[:steps].sum() for steps in (1, 2, 3, 5, 12)},
    }


def comparison_features(own, other, name):
    def cosine(first, second):
        return first @ second / np.sqrt((first @ first + 1e-6) * (second @ second + 1e-6))

    (bands, votes, power), (other_bands, other_votes, other_power) = own, other
    beyond, others = np.maximum(power - 2 * other_power, 0), other_votes.sum() + 0.01
    loudness = (power.sum() + 1e-6) / (votes.sum() + 1e-6)
    return {
        f"votes_over_{name}": min(votes.sum() / others, 20),
        f"loudness_over_{name}": min(loudness * others / (other_power.sum() + 0.01), 7),
        f"bands_like_{name}": cosine(bands, other_bands),
        f"timing_like_{name}": cosine(power, other_power),
        f"share_beyond_{name}": beyond.sum() / (power.sum() + 1e-6),
        f"most_beyond_{name}": beyond.max(),
        f"older_than_{name}": (_mean_age(votes) - _mean_age(other_votes)) * min(others, 1),
    }


def track_features(window, space, cells, outputs, history, seats, directions):
    """For the tracks in these seats. A feature that is left out is 0."""
    tracks, nobody = [array_features(space) | seat_features(window, seat) for seat in seats], footprint([], cells, [])
    for track, cell in zip(tracks, nearest_cells(cells, directions), strict=True):
        track["footprint"] = footprint(history, cells, cells.around[cell])
        beside = footprint(history, cells, [near for near in cells.block_taps[1, cell] if near != cell])
        track |= footprint_features(track["footprint"], beside[1].sum())
        close = [close_votes(step, track["point"], space) for step in history[:4]]
        track |= {f"close_votes_at_age_{age}": votes for age, votes in enumerate(close)} | {"close_votes": sum(close)}
        all_votes = sum((step[:, vote.TRUST] ** 2).sum() for step in history[:2])
        track["other_votes_in_2_steps"] = max(all_votes - track["votes_in_2_steps"], 0)
        track["speaking_logit"], track["spoke_logit"] = outputs[cells.around[cell]][:, [SPEAKING, SPOKE]].max(0)
    for track in tracks:
        others = [other for other in tracks if other is not track]
        neighbour, features = neighbour_features(track, others)
        if neighbour:
            rival = neighbour["close_votes"] * features["neighbour_nearness"]
            features["neighbour_close_votes"] = rival / (rival + track["close_votes"] + 0.1)
        leader = max(others, key=lambda other: other["votes"], default=None)
        for name, other in (("leader", leader), ("neighbour", neighbour)):
            features |= comparison_features(track["footprint"], other["footprint"] if other else nobody, name)
        track |= features
    return tracks
