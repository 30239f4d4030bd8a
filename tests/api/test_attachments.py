import pytest
from PIL import Image

from playfilo import attach
from playfilo.errors import PlayfiloError


def test_text_and_images_each_once(project):
    (project / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    Image.new("RGB", (3, 2)).save(project / 'b".png')
    text, images = attach(["a.txt", 'b".png', "./a.txt"], project)
    assert text == (
        f'<file name="{project}/a.txt">\none\ntwo\n</file>\n<file name="{project}/b&quot;.png">PNG image, 3×2</file>\n'
    )
    assert [image.mime_type for image in images] == ["image/png"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["missing"], "missing does not exist"),
        (["."], "is a folder"),
        (["a.pdf"], "pdftotext"),
        (["one", "two"], "two takes the attachments past the limit of 4 MB"),
        ([f"{number}.png" for number in range(21)], "20.png takes the attachments past the limit of 20 images"),
    ],
)
def test_errors_name_the_file_and_the_cause(project, names, message):
    (project / "a.pdf").write_text("%PDF-1.7\n")
    for name in ("one", "two"):
        (project / name).write_text("x" * 3_000_000)
    for number in range(21):
        Image.new("1", (1, 1)).save(project / f"{number}.png")
    with pytest.raises(PlayfiloError, match=message):
        attach(names, project)
