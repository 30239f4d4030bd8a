"""Each page's commands and programs are run, and must print what the page shows. `reader.py` tells which blocks count.

To put changed output into the pages, run this file with `PLAYFILO_TEST_REWRITE=1` until it passes, and read the diff.
"""

import os

import pytest

from tests.docs.pages import PAGES, blocks, name_of
from tests.docs.reader import Reader
from tests.docs.scenes import SCENES, the_shop
from tests.docs.script import player

REWRITE = bool(os.environ.get("PLAYFILO_TEST_REWRITE"))


def has_examples(page):
    return any(block.role or block.language in ("console", "python") for block in blocks(page.read_text("utf-8")))


@pytest.fixture
def reader(server, tmp_path_factory):
    server.default = player()
    root = tmp_path_factory.mktemp("homes").resolve()
    return Reader(root, server, patience=4 if REWRITE else 20)


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=name_of)
def test_a_page_shows_what_really_happens(page, reader):
    SCENES.get(name_of(page), the_shop)(reader)
    today = reader.follow(page.read_text("utf-8"))
    if REWRITE:
        page.write_text(today, "utf-8")
    if reader.faults:
        pytest.fail("\n".join(reader.faults), pytrace=False)


def test_wrong_output_a_wrong_id_and_a_failure_that_the_page_hides_are_found(reader):
    page = """\
```console
$ echo "[111111111111] took 2s"; echo more
[aaaaaaaaaaaa] took 41s
…
$ test aaaaaaaaaaaa = 111111111111
$ echo "[222222222222]"
[aaaaaaaaaaaa]
$ echo 2 files
3 files
$ false
```
"""
    assert reader.follow(page) == page.replace("3 files", "2 files").replace("[aaaaaaaaaaaa]\n", "[222222222222]\n")
    assert [fault.split("\n")[0] for fault in reader.faults] == ['echo "[222222222222]"', "echo 2 files", "false"]
