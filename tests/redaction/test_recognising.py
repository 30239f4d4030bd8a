import pytest
from hypothesis import given
from hypothesis import strategies as st

from playfilo.redaction.fingerprints import Fingerprint, Fingerprints
from playfilo.redaction.secret import Secret
from playfilo.text import MASK, clip_middle, one_line

KEY = "sk-live-4fé9Qz7xw4kvjp9mhtr2"
KNOWN = Fingerprints(frozenset([Fingerprint.of(KEY.encode())]))

pieces = st.lists(st.sampled_from([KEY, KEY[:-1], KEY[1:], "\n", "\ud800"]) | st.text(max_size=5))


@given(pieces)
def test_a_fingerprint_finds_just_what_the_text_would(parts):
    text = "".join(parts)
    assert KNOWN.mask(text) == text.replace(KEY, MASK)
    assert KNOWN.holds(text.encode(errors="surrogatepass")) == (KEY in text)


@given(pieces, st.integers(1, 40))
def test_a_stream_is_masked_however_it_is_cut(parts, size):
    text, done, held = "".join(parts), "", ""
    for start in range(0, len(text), size):
        masked = KNOWN.mask(held + text[start : start + size])
        safe = KNOWN.undecided_from(masked)
        done, held = done + masked[:safe], masked[safe:]
    assert done + held == text.replace(KEY, MASK)


def test_a_fingerprint_is_salted():
    assert Fingerprint.of(KEY.encode()).digest != next(iter(KNOWN.known)).digest


@pytest.mark.parametrize("kept", range(7, len(KEY)))
def test_what_a_cut_leaves_is_masked(kept):
    mask = Secret(KEY).mask
    assert mask(one_line(f"a {KEY}", kept + 2)) == f"a {MASK}…"
    clipped = mask(clip_middle(f"{KEY} and {KEY}", 2 * kept))
    assert clipped.startswith(f"{MASK}\n[…") and clipped.endswith(f"…]\n{MASK}")


def test_another_text_with_the_same_start_or_end_stays():
    text = "sk-live-other, and sk-live- alone, and p9mhtr2"
    assert Secret(KEY).mask(text) == text
