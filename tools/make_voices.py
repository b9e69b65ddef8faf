"""Synthesise the bundled voices with Piper. Needs `pip install piper-tts huggingface_hub`, and downloads 430 MB.

python tools/make_voices.py [FOLDER]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.simulation.voices import FOLDER

REPOSITORY = "rhasspy/piper-voices"
LEVEL_DB = -28
PAUSE_S = 0.12  # a breath between sentences, so that a span of a scene is speech nearly throughout
SILENCE = 0.01  # of a sentence's peak

SCRIPTS = {
    "en_US-kristin-medium": "Good morning everyone, and thank you for coming in so early. "
    "We have three things to settle before lunch, starting with the move to the new building. "
    "The vans are booked for the second week of March. "
    "Please label every box with your name and the number of your floor.",
    "en_US-john-medium": "I walked through the place on Tuesday and the kitchen is nearly finished. "
    "The big meeting room still has no chairs, although the table arrived a month ago. "
    "Somebody should call the supplier again and ask for a firm date. "
    "Otherwise we will all be standing around it.",
    "en_GB-cori-high": "That reminds me, the garden on the roof needs a volunteer. "
    "There are tomatoes, a young lemon tree and rather more mint than anyone could use. "
    "Watering takes about ten minutes each evening. "
    "I would happily do it myself, but I am away for most of June.",
    "en_US-norman-medium": "Before we go on, may I ask what all of this is going to cost? "
    "The last estimate I saw left out the cables and the painting. "
    "If we add those, we are roughly eight percent over the budget. "
    "I would rather know that now than discover it in the autumn.",
    "en_US-ljspeech-medium": "The figures were updated yesterday, and they look a little better than that. "
    "We saved a good deal by keeping the old shelves and lamps. "
    "I will send the whole sheet around this afternoon. "
    "Have a look at the last column and tell me whether anything is missing.",
    "en_US-bryce-medium": "One more question from my side, and then I will be quiet. "
    "Is there anywhere dry to leave a bicycle near the back door? "
    "Half of my team rides to work, even when it is raining. "
    "A simple roof would be enough.",
}


def load_voice(model: str) -> Any:
    from huggingface_hub import hf_hub_download  # here, so that other tools can have SCRIPTS without them
    from piper import PiperVoice

    locale, name, quality = model.split("-")
    path = f"en/{locale}/{name}/{quality}/{model}.onnx"
    return PiperVoice.load(hf_hub_download(REPOSITORY, path), hf_hub_download(REPOSITORY, f"{path}.json"))


def trimmed(sentence: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(np.abs(sentence) > SILENCE * np.abs(sentence).max())
    return sentence[loud[0] : loud[-1]]


def synthesise(model: str, text: str) -> np.ndarray:
    parts = []
    for sentence in load_voice(model).synthesize(text):
        samples = trimmed(soxr.resample(sentence.audio_float_array, sentence.sample_rate, RATE_HZ))
        parts += [samples / samples.std(), np.zeros(round(PAUSE_S * RATE_HZ))]
    return np.concatenate(parts) * 10 ** (LEVEL_DB / 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=FOLDER)
    folder = parser.parse_args().folder
    for model, text in SCRIPTS.items():
        samples = synthesise(model, text)
        path = folder / f"{model.split('-')[1]}.flac"
        soundfile.write(path, samples, RATE_HZ, subtype="PCM_16")
        print(f"{path}: {len(samples) / RATE_HZ:.1f} s, peak {np.abs(samples).max():.2f}")


if __name__ == "__main__":
    main()
