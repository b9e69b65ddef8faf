"""What the network is told about each patch. tests/localize/reference_features.py defines each in plain NumPy.

Levels are natural logarithms of power. None depends on the recording level, or on which way the array is turned.
"""

from srccount_rt._util.feature_table import Scaling, columns_of, scalings_of

TABLE = {
    # The band and the array
    "frequency": Scaling(floor=1e-9),  # in units of 2 kHz
    "aperture_wavelengths": Scaling(1 / 1.5, 0.5, 1e-9),
    "microphones": Scaling(1.5, floor=1e-9),  # in fours, up to eight
    "is_line": Scaling(2),
    # Its level, beside its past and its neighbours
    "over_noise_floor": Scaling(1 / 2, -1.5),
    "over_loudest_frames": Scaling(1 / 3, 2),
    "over_recent_peak": Scaling(1.5),
    "rise_in_1_frame": Scaling(1.2, -0.5),
    "rise_in_2_frames": Scaling(0.7, -0.5),
    "rise_in_4_frames": Scaling(0.5, -0.5),
    "over_neighbouring_bands": Scaling(),
    "frame_rise_in_2_frames": Scaling(0.8),
    "frame_over_loudest_frames": Scaling(0.5, 0.5),
    # Whether it is one clean wave, and whether it is a voice
    "freshness": Scaling(4, -1.5),  # the share of its power that reverberation can't explain
    "peakiness": Scaling(6, -2.5),  # the share in its strongest bin
    "level_variance": Scaling(0.6, 2.2, 2e-4),  # among the microphones
    "incoherence": Scaling(0.6, 1.7, 1e-9),
    "phase_steadiness": Scaling(2),
    "centredness": Scaling(4, -2),  # of the sound, in the frame's time
    "lateness": Scaling(3),
    "harmonicity": Scaling(3),
    "voicing": Scaling(10, -1.2),
    "pitch_jump": Scaling(1, -1, 0.5),
    # Whether a plane wave fits, and whether the patches around it came from the same place
    "reach": Scaling(3, -2.55),  # the length of the measured part of its direction
    "reach_error": Scaling(1, 1.7, 0.03),
    "phase_misfit": Scaling(0.4, 2.2, 1e-5),
    "alias_doubt": Scaling(-1, -0.5, 1e-9),
    "gap_to_1_frame_ago": Scaling(0.45, 1.3, 2e-4),  # gaps are squared distances between directions, seen from above
    "gap_to_2_frames_ago": Scaling(0.45, 1.3, 2e-4),
    "gap_to_nearer_neighbour": Scaling(0.45, 1.3, 2e-4),
    "gap_to_farther_neighbour": Scaling(0.45, 1.3, 2e-4),
    "least_gap_2_or_3_bands_away": Scaling(0.45, 1.3, 2e-4),
}
FEATURES = len(TABLE)
FEATURE = columns_of(TABLE)
SCALINGS = scalings_of(TABLE)
