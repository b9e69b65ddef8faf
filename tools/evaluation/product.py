"""A pipeline's score on a clip."""

from collections.abc import Callable

from srccount_rt.capture.recording import Recording
from srccount_rt.messages import Estimate
from srccount_rt.pipeline import Pipeline
from srccount_rt.simulation.clips import Clip
from srccount_rt.simulation.scoring import Score, score

MakePipeline = Callable[..., Pipeline]  # (array, *, rate_hz, channels)


def score_clip(clip: Clip, make: MakePipeline = Pipeline) -> Score:
    with Recording(clip.audio) as recording:
        pipeline = make(clip.array, rate_hz=recording.rate_hz, channels=recording.channels)
        messages = [message for block in recording.blocks(recording.rate_hz) for message in pipeline.push(block)]
    estimates = [message for message in messages + pipeline.finish() if isinstance(message, Estimate)]
    return score(clip.truth, estimates, overhead=clip.overhead)
