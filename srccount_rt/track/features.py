"""What the classifier is told about each track. tests/track/reference_features.py defines each in plain NumPy.

Ages are in steps, and distances are between points of the sampler's space. A track's mass is the sum of its peaks'
weights, and means over its peaks are weighted.
"""

from srccount_rt._util.feature_table import Scaling, columns_of, scalings_of

CLOSE_STEPS = 4

_AGE, _LOGIT, _SHARE = Scaling(1 / 25, -1), Scaling(1 / 3), Scaling(4, -2)
_LATE_VOTES = Scaling(0.5, 0, 0.002)


def _comparison(other: str) -> dict[str, Scaling]:
    """Of its footprint with another track's."""
    return {
        f"votes_over_{other}": Scaling(0.5, 0, 1e-3),
        f"loudness_over_{other}": Scaling(1, 0, 0.05),
        f"bands_like_{other}": _SHARE,
        f"timing_like_{other}": _SHARE,
        f"share_beyond_{other}": Scaling(3, -1),  # of its power, what the other's reflection couldn't have
        f"most_beyond_{other}": Scaling(0.5, 0, 0.1),
        f"older_than_{other}": Scaling(4),
    }


TABLE = {
    # The array
    "aperture_m": Scaling(0.7, 2, 1e-9),
    "is_line": Scaling(2),
    "is_disc": Scaling(2),
    # Its peaks in the window
    "mass": Scaling(0.5, 0, 0.01),
    "clear_mass": Scaling(0.3, 0, 0.001),  # of weights to the fourth power
    "strongest_weight": Scaling(-0.6, -1, 0.005),  # as its shortfall from 1
    "newest_age": Scaling(0.7, -1, 1),
    "oldest_age": Scaling(0.7, -1.5, 1),
    "mean_age": _AGE,
    "density": Scaling(2, -1),  # mass for each step from its oldest peak to its newest
    **{f"weight_at_age_{age}": Scaling(2, -0.5) for age in range(5)},
    **{f"doubt_at_age_{age}": Scaling(0.7, 1.5, 0.005) for age in range(4)},  # 1 less that weight
    "best_spoke_logit": _LOGIT,
    "mean_spoke_logit": _LOGIT,
    "mean_variance": Scaling(0.7, 4.5, 1e-6),
    "scatter": Scaling(0.5, 3.5, 1e-5),  # of its peaks about their seat's posterior at the time
    "peak_votes": Scaling(0.7, -1, 0.05),
    "reach": Scaling(4, -3),
    "other_mass": Scaling(0.5, -1, 1),
    # Its seat
    "along": Scaling(2),
    "variance": Scaling(0.6, 4.8, 1e-6),
    "walking": Scaling(0.5, 1, 0.01),
    "travel": Scaling(0.5, 2.5, 1e-3),  # squared, since its oldest peak
    "earlier_clear_mass": Scaling(0.6, 0, 0.5),  # before the window
    "earlier_clearness": Scaling(2),  # that, over the earlier mass
    "known_seats": Scaling(1, -1, 1),
    "gap_to_known_seat": Scaling(0.6, 1, 0.003),  # squared; the nearest other, in the window or not
    # The map around it
    "speaking_logit": Scaling(1 / 4),
    "spoke_logit": _LOGIT,
    # The neighbour: the track that is nearest, given its share of their mass
    "neighbour_closeness": Scaling(5),
    "neighbour_nearness": Scaling(2.7),
    "neighbour_is_newer": Scaling(1 / 15),  # this and the rest fade with the distance
    "neighbour_took_over": Scaling(1 / 10),
    "neighbour_handed_over": Scaling(1 / 10),
    "neighbour_walking": Scaling(2),
    "neighbour_spoke_logit": _LOGIT,
    "neighbour_speaks": Scaling(2),
    "neighbour_at_once": Scaling(2),  # the share of its mass in steps with a peak of the neighbour's too
    # The votes right on it
    **{f"close_votes_at_age_{age}": Scaling(0.5, 0, 0.02) for age in range(CLOSE_STEPS)},
    "close_votes": Scaling(0.5, -0.5, 0.05),
    "neighbour_close_votes": Scaling(4),  # its neighbour's share of both's, given its nearness
    # Its footprint: the votes in the cells around it
    "votes": Scaling(0.5, -1, 0.1),
    "votes_over_beside": Scaling(1, -1, 0.1),
    "evenness_over_bands": _SHARE,
    "evenness_over_time": _SHARE,
    "height_of_bands": _SHARE,
    "loudness": Scaling(1, 0, 0.01),
    "age_of_votes": _SHARE,
    **{f"votes_in_{steps}_steps": _LATE_VOTES for steps in (1, 2, 3, 5, 12)},
    "other_votes_in_2_steps": Scaling(0.5, -0.5, 0.05),  # in all other cells
    "power_in_2_steps": Scaling(0.4, 0, 0.01),
    **_comparison("leader"),  # the other track with most votes
    **_comparison("neighbour"),
}
FEATURES = len(TABLE)
FEATURE, SCALINGS = columns_of(TABLE), scalings_of(TABLE)
