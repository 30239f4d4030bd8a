import base64
import io
import os
import random
import re
import tracemalloc
from pathlib import Path

import pytest
from PIL import Image

from playfilo.agent.tool import ToolError
from playfilo.history import images
from playfilo.tools.bash import BASH
from playfilo.tools.read import READ
from tests.support.toolbox import SECRET, call, said


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"a\nb\n", "a\nb\n"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb\n"),
        (b"caf\xe9", "caf\ufffd"),
        (b"BMW and GIF89a are words", "BMW and GIF89a are words"),
        (b"", "[The file is empty.]"),
    ],
)
async def test_text(project, data, text):
    (project / "f").write_bytes(data)
    assert await said(READ, project, path="f") == text


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"offset": 2, "limit": 1}, "b\n\n[Lines 2-2 of 3. To go on, use offset=3.]"),
        ({"offset": 2.0}, "b\nc"),
        ({"offset": 0, "limit": 3}, "a\nb\nc"),
        ({"limit": 2}, "a\nb\n\n[Lines 1-2 of 3. To go on, use offset=3.]"),
    ],
)
async def test_offset_and_limit(project, arguments, text):
    (project / "f").write_bytes(b"a\r\nb\r\nc")
    assert await said(READ, project, path="f", **arguments) == text


@pytest.mark.parametrize(("lines", "width"), [(2000, 1), (4001, 1), (3000, 300)])
async def test_following_the_offsets_gives_the_whole_file_once(project, lines, width):
    text = "".join(f"{number} {'é' * width}\n" for number in range(lines))
    (project / "f").write_text(text)
    pages, offset = [], 1
    while offset:
        page, _, note = (await said(READ, project, path="f", offset=offset)).partition("\n[Lines")
        assert len(page.encode()) <= 50_000 and page.count("\n") <= 2000
        pages.append(page)
        offset = note and int(re.search(rf"of {lines}\..*offset=(\d+)", note)[1])
    assert "".join(pages) == text


@pytest.mark.parametrize("at_the_cut", ["€" * 9, SECRET])
async def test_the_command_for_a_long_line_goes_on_exactly_where_it_was_cut(project, at_the_cut):
    line = "x" * 49_980 + at_the_cut + "y" * 100
    (project / "a b").write_text(f"first\n{line}\nlast")
    shown, note = (await said(READ, project, path="a b", offset=2)).split("\n\n")
    rest = await said(BASH, project, command=note.split("`")[1])
    assert shown + rest == line.replace(SECRET, "[[playfilo:secret-removed]]") + "\nlast"
    assert "offset=3" in note


async def test_a_huge_line_is_never_held_in_memory(project):
    with (project / "f").open("wb") as file:
        file.write(b"x" * 60_000)
        file.seek(100 * 2**20)
        file.write(b"\none\ntwo\n")
    tracemalloc.start()
    try:
        first, second = [await said(READ, project, path="f", offset=offset, limit=1) for offset in (1, 2)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Line 1 is cut" in first
    assert second == "one\n\n[Lines 2-2 of a 100 MB file. To go on, use offset=3.]"
    assert peak < 8 * 2**20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "mian.py"}, "does not exist. Its folder has main.py"),
        ({"path": "main.py", "offset": 10**30}, "has 2 lines"),
        ({"path": "main.py/x"}, "Not a directory"),
        ({"path": "."}, "is a folder"),
        ({"path": "fifo"}, "pipe, socket or device"),
        ({"path": "loop"}, "symbolic links"),
        ({"path": "wide.txt"}, "neither UTF-8 text nor a readable image"),
        ({"path": "x" * 5000}, "too long"),
        ({"path": "a\0b"}, "not a file name"),
        ({"path": "\ud800"}, "not a file name"),
    ],
)
async def test_what_cannot_be_read_is_explained(project, arguments, message):
    (project / "main.py").write_text("a\nb")
    (project / "wide.txt").write_text("text", "utf-16")
    (project / "loop").symlink_to("loop")
    os.mkfifo(project / "fifo")
    with pytest.raises(ToolError, match=message):
        await call(READ, project, **arguments)


@pytest.mark.parametrize(
    ("typed", "real"),
    [("@f", "f"), ("@types", "@types"), ("~/f", "~/f"), ("l'été 9.41 AM.txt", "l’e\u0301te\u0301 9.41\u202fAM.txt")],
)
async def test_names_as_people_type_them(project, typed, real):
    (project / "types").write_text("another")
    Path(real).expanduser().write_text("found")
    assert await said(READ, project, path=typed) == "found"


async def seen(project):
    note, image = (await call(READ, project, path="picture")).content
    data = base64.b64decode(image.data)
    picture = Image.open(io.BytesIO(data))
    assert image.mime_type == picture.get_format_mimetype()
    return note.text, data, picture


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
async def test_a_small_image_is_sent_untouched(project, kind):
    Image.new("RGB", (30, 20), "red").save(project / "picture", kind)
    note, data, _ = await seen(project)
    assert (note, data) == (f"[{kind} image, 30×20]", (project / "picture").read_bytes())


@pytest.mark.parametrize("kind", ["GIF", "BMP", "TIFF"])
async def test_other_formats_become_png(project, kind):
    Image.new("RGB", (30, 20), "red").save(project / "picture", kind)
    _, _, picture = await seen(project)
    assert (picture.format, picture.getpixel((0, 0))) == ("PNG", (255, 0, 0))


async def test_a_photo_is_turned_upright_and_scaled(project):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (4000, 100)).save(project / "picture", "JPEG", exif=exif)
    note, _, picture = await seen(project)
    assert (note, picture.size) == ("[JPEG image, 100×4000, scaled to 50×2000]", (50, 2000))


async def test_sixteen_bit_grey_keeps_its_shade(project):
    Image.new("I;16", (2100, 4), 257 * 100).save(project / "picture", "PNG")
    assert (await seen(project))[2].getpixel((5, 1)) == (100, 100, 100)


async def test_noise_fits_the_size_limit(project):
    noise = Image.frombytes("RGB", (2000, 2000), random.Random(1).randbytes(12_000_000))
    noise.save(project / "picture", "JPEG", quality=100)
    assert len((await seen(project))[1]) <= images.MAX_SENT_BYTES


async def test_a_damaged_or_enormous_image_is_refused(project):
    Image.effect_noise((200, 200), 50).save(project / "whole", "PNG")
    (project / "cut").write_bytes((project / "whole").read_bytes()[:5000])
    Image.new("1", (9000, 9000)).save(project / "enormous", "PNG")
    for name, message in (("cut", "damaged image"), ("enormous", "limit of 80,000,000 pixels")):
        with pytest.raises(ToolError, match=message):
            await call(READ, project, path=name)
