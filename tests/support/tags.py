"""Telling a message's own text from what Playfilo sends with it."""

import re

_BRIEFING = re.compile(r"\A<briefing>\n.*?\n</briefing>(\n\n|\Z)", re.DOTALL)
_TAG = re.compile(
    r"(\n\n?|\A)\[node ([0-9a-f]{12})(?:, context (\d+)%)?\]((?:\n\[Reminder from Playfilo: .*\])*)$", re.MULTILINE
)


def own_text(sent):
    return _TAG.sub("", _BRIEFING.sub("", sent))


def tag_in(sent):
    """The id, the share in percent and the reminders, or `None`."""
    found = _TAG.search(sent)
    return found and (found[2], found[3] and int(found[3]), found[4].strip())


def briefing_in(sent):
    return found[0].strip() if (found := _BRIEFING.match(sent)) else ""
