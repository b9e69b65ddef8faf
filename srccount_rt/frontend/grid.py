"""The time-frequency grid that every stage shares."""

LEAST_RATE_HZ, MOST_RATE_HZ = 8_000, 192_000  # of the input, which is resampled
RATE_HZ = 16_000
FRAME_SAMPLES = 1024
HOP_SAMPLES = 256
BINS = FRAME_SAMPLES // 2 + 1
BIN_HZ = RATE_HZ / FRAME_SAMPLES

# Talkers are counted once a step. A step holds the frames that end in it: 6, 6, 6, 7, 6, ...
STEP_SAMPLES = 1600
STEP_S = STEP_SAMPLES / RATE_HZ
MOST_STEP_FRAMES = 7
WINDOW_STEPS = 50
WINDOW_S = WINDOW_STEPS * STEP_S

# A patch is one band of one frame.
FIRST_BIN = 10
BAND_BINS = 6
BANDS = 80
