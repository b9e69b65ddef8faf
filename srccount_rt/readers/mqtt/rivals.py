"""Other bridges that publish under one room's name."""

import logging
import math

from srccount_rt.transport.run_filter import OVERLAP_S, SILENT_S

log = logging.getLogger(__name__)

RETAINED_S = 0.3  # for the broker to hand a new subscriber what it has retained
WARNING_SPACING_S = 600


class Rivals:
    """Decides whether this bridge may publish, from what the others do.

    The bridge that came first keeps the topics, and another service's stands by until it goes. Two bridges of one
    service send the same, so both may. Times are on a steady clock.
    """

    def __init__(self, room: str) -> None:
        self._room = room
        self._listen_until = math.inf
        self._holder = ""  # the run whose bridge has the topics
        self._held_until = self._twin_until = self._clash_until = self._quiet_until = -math.inf
        self._clash_since = 0.0

    def connected(self, now: float) -> None:
        self._listen_until = now + RETAINED_S

    def stands_by(self, own_run: str, now: float) -> bool:
        return now < self._held_until and self._holder != own_run

    def may_publish(self, own_run: str, now: float) -> bool:
        return now >= self._listen_until and not self.stands_by(own_run, now)

    def has_twin(self, now: float) -> bool:
        return now < self._twin_until

    def clashes(self, now: float) -> bool:
        """One status of another run may be the last of a service that has restarted."""
        return now < self._clash_until and self._clash_until - SILENT_S - self._clash_since > OVERLAP_S

    def heard_status(self, run: str, own_run: str, online: bool, retained: bool, now: float) -> None:
        if run == own_run:
            self._holder = run
            if not retained:
                self._twin_until = now + SILENT_S
            return
        # Of two that began in the same moment, one must give way.
        if not (online and self.may_publish(own_run, now)) or run < own_run:
            self._holder, self._held_until = run, now + SILENT_S
        if online and not retained:
            self.heard_duplicate(now)

    def heard_duplicate(self, now: float) -> None:
        if now >= self._clash_until:
            self._clash_since = now
        self._clash_until = now + SILENT_S
        if self.clashes(now) and now >= self._quiet_until:
            self._quiet_until = now + WARNING_SPACING_S
            log.warning("Two services on the broker are both named %r. It carries the first; rename one.", self._room)

    def heard_offline(self, retained: bool) -> None:
        """A retained status holds nothing if the room is offline. A fresh `offline` may be a third bridge's will."""
        if retained:
            self._held_until = -math.inf
        self._twin_until = -math.inf
