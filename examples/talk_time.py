"""Add up each seat's talk time until the service stops, or Ctrl-C. Usage: python talk_time.py [ENDPOINT]"""

import sys
from collections import defaultdict
from contextlib import suppress

from srccount_rt.client import subscribe
from srccount_rt.messages import Estimate
from srccount_rt.track.turns import Turn, Turns

turns = Turns()
seats: dict[tuple[str, int], list[Turn]] = defaultdict(list)  # an id means one seat within one run
with subscribe(*sys.argv[1:2]) as messages, suppress(KeyboardInterrupt):
    for message in messages:
        if isinstance(message, Estimate):
            _, begun = turns.follow(message)
            for turn in begun:  # each grows for as long as it lasts
                seats[message.run_id, turn.source.id].append(turn)
        elif message.state == "stopped":
            break

seconds = {seat: sum(turn.length_s for turn in own) for seat, own in seats.items()}
for seat in sorted(filter(seconds.get, seconds), key=seconds.__getitem__, reverse=True):
    talker = seats[seat][-1].source
    place = talker.zone or f"{talker.azimuth_deg:.0f}°"
    print(f"talker {talker.id} ({place}): {seconds[seat]:.1f} s, {seconds[seat] / sum(seconds.values()):.0%}")
