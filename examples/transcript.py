"""A transcript by seat of a recorded meeting. Needs `pip install torch transformers`, and downloads Whisper.

python examples/transcript.py meeting.wav --array respeaker-usb-v2 --config room.toml

Options other than --model are passed on to `srccount analyze`. Seats are named by their zones, if they have any.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from transformers import logging, pipeline

PAUSE_S = 1.0  # ends a turn
LONGEST_TURN_S = 28.0  # Whisper hears 30 s at a time


def turns(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    """The start and the samples of each. A talker's file is exactly zero while they are silent."""
    start_s, blocks, silent_blocks = 0.0, [], 0
    for number, block in enumerate(soundfile.blocks(path, 1600, dtype="float32")):
        silent_blocks = 0 if block.any() else silent_blocks + 1
        if blocks or not silent_blocks:
            start_s = start_s if blocks else number / 10
            blocks.append(block)
        if blocks and (silent_blocks >= 10 * PAUSE_S or len(blocks) >= 10 * LONGEST_TURN_S):
            yield start_s, np.concatenate(blocks)
            blocks = []
    if blocks:
        yield start_s, np.concatenate(blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="openai/whisper-base", help="a name on Hugging Face, or a folder")
    arguments, passed_on = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        call = [sys.executable, "-m", "srccount_rt", "analyze", *passed_on, "--format", "events", "--split", folder]
        done = subprocess.run(call, stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(done.returncode)
        zones = {f"talker{event['id']}": event["zone"] for event in map(json.loads, done.stdout.splitlines())}
        logging.set_verbosity_error()
        whisper = pipeline("automatic-speech-recognition", arguments.model)
        lines = [
            (start_s, path.stem, whisper(samples / np.abs(samples).max())["text"].strip())
            for path in Path(folder).glob("*/talker*.wav")
            for start_s, samples in turns(path)
            if samples.any()
        ]
    for start_s, seat, text in sorted(lines):
        print(f"{start_s // 60:.0f}:{start_s % 60:04.1f}  {zones.get(seat) or seat}: {text}")


if __name__ == "__main__":
    main()
