"""Other people's text, made fit to show."""

import difflib
import re
from collections.abc import Iterable

# Controls, line separators, overrides of the writing direction, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out line breaks, terminal escapes and undecodable bytes, so that a name stays one line of text."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them when none is near."""
    known = list(known)
    nearest = difflib.get_close_matches(word[:100].lower(), known, n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else f"Choose from: {', '.join(known)}."
