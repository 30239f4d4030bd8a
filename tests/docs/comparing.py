"""Whether what a command printed is what a page shows.

Times, token counts, costs and versions may differ. So may ids, but one id on the page must stand for one real id
throughout, and commands get the real one. A line of just `…` stands for any lines.
"""

import re

_ID = r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{64}|[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{7,8})\b"
_NUMBER = r"[\d.,]*\d[kM]?"
_VARYING = (
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.-]*\dZ?)?",
    r"(?<![\w.])(?:just now|\d+m ago|now|\d+(?:\.\d+)? ?(?:ms|[smhdy]))\b",
    rf"{_NUMBER}(?= tokens| → {_NUMBER} tokens)",
    r"(?<![\w.])\d+(?:\.\d)?k\b",
    r"\$\d[\d.]*\d",
    r"(?<=git version )\S+",
    r"(?<=context )\d+%|(?<=Today is )\w+|(?<=Platform: )[^.]+",
    r"(?<=Context )[\d,]+|[\d,]+ +\d+%(?: ▰+)?|[\d,]+(?= +\$\d)",  # The rows of /context and /cost.
    r'(?:(?<="input":)|(?<="output":)|(?<="total":)|(?<="cost":))[\d.]+',
)
_TOKEN = re.compile("|".join([f"(?P<id>{_ID})", *(f"(?P<v{n}>{each})" for n, each in enumerate(_VARYING)), " +"]))
_ANY_LINES = "…"


class Comparer:
    def __init__(self):
        self._real_ids = {}

    def with_real_ids(self, text):
        return _translated(text, self._real_ids)

    def with_shown_ids(self, text):
        return _translated(text, {real: shown for shown, real in self._real_ids.items()})

    def accepts(self, shown, printed):
        """If so, it has learned which real ids the page's new ones stand for."""
        pattern = "".join(
            r"(?:.*\n)*?" if line.strip() == _ANY_LINES else _pattern(line.rstrip()) + "\n" for line in _lines(shown)
        )
        if not (found := re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in _lines(printed)))):
            return False
        ids = dict(self._real_ids)
        pairs = zip(re.findall(_ID, shown), found.groups(), strict=True)
        if any(ids.setdefault(on_page, real) != real for on_page, real in pairs) or len(set(ids.values())) < len(ids):
            return False
        self._real_ids = ids
        return True

    def learn_from_lines(self, shown, printed):
        """Where output has changed, the lines that have not still tell which id is which."""
        left = _lines(printed)
        for line in filter(re.compile(_ID).search, _lines(shown)):
            place = next((index for index, each in enumerate(left) if self.accepts(line, each)), -1)
            left = left[place + 1 :]


def _translated(text, ids):
    """The start of an id becomes the start of the other."""

    def translate(found):
        return next((new[: len(found[0])] for old, new in ids.items() if old.startswith(found[0])), found[0])

    return re.sub(_ID, translate, text)


def _lines(text):
    return text.strip("\n").splitlines()


def _pattern(line):
    pattern, end = "", 0
    for token in _TOKEN.finditer(line):
        pattern += re.escape(line[end : token.start()])
        if token.lastgroup == "id":
            pattern += f"([0-9a-f-]{{{len(token[0])}}})"
        else:
            pattern += f"(?:{_VARYING[int(token.lastgroup[1:])]})" if token.lastgroup else " +"
        end = token.end()
    return pattern + re.escape(line[end:])
