"""Turns symptoms that come and go into a fault that is reported once, and withdrawn once."""

_RAISING_STEPS = 4
_FADING = 0.05  # of a bad step, forgotten with each good one: faults that only crackle are raised too
_LONGEST_PROBATION_STEPS = 600


class Latch:
    """Raised by a few bad steps close together, and lowered by a probation of good ones.

    The probation doubles at each relapse, so that a loose contact is one problem and not a stream of them.
    """

    def __init__(self, probation_steps: int) -> None:
        self.raised = False
        self._first_probation = self._probation = probation_steps
        self._suspicion = 0.0
        self._good_steps = 0
        self._last_bad_step = self._lowered_step = -2 * _LONGEST_PROBATION_STEPS

    def note_bad(self, step: int) -> None:
        faded = _FADING * (step - self._last_bad_step - 1)
        self._suspicion = max(0.0, self._suspicion - faded) + 1
        self._last_bad_step, self._good_steps = step, 0
        if not self.raised and self._suspicion >= _RAISING_STEPS:
            relapse = step - self._lowered_step < 5 * self._probation
            longer = min(2 * self._probation, _LONGEST_PROBATION_STEPS)
            self.raised, self._probation = True, longer if relapse else self._first_probation

    def note_good(self, step: int) -> None:
        self._good_steps += 1
        if self.raised and self._good_steps >= self._probation:
            self.raised, self._suspicion, self._lowered_step = False, 0.0, step
