"""The page and the export, as a user meets them in Chromium."""

import base64
import io
import re
import shutil

import PIL.Image
import pytest
from playwright.sync_api import expect

from playfilo.cli.running.demo_script import TASK
from playfilo.store import sessions
from playfilo.web.offline import offline_page
from tests.support.browser import serving
from tests.support.needs import DATA
from tests.support.running import playfilo
from tests.support.stories import said

expect.set_options(timeout=60_000)

SELECTED = ".row[aria-selected=true]"
CURRENT = "article[aria-current=true]"


def served(stage, *arguments):
    return serving(*arguments, cwd=stage.project, env=stage.environ)


def exported(stage, folder):
    with stage.store() as store:
        (file := folder / "export.html").write_text(offline_page(store, sessions.recent(store, None)[0], stage.config))
    return file.as_uri()


@pytest.fixture(scope="module")
def demo_address(demo):
    with served(demo) as address:
        yield address


@pytest.fixture(params=["served", "exported"])
def demo_page(request, page, demo, demo_address, tmp_path):
    page.goto(demo_address if request.param == "served" else exported(demo, tmp_path))
    expect(page.locator(CURRENT)).to_contain_text("Both tests pass.")
    return page


def test_a_jump_shows_in_the_graph_the_plot_and_the_transcript(demo_page):
    page = demo_page
    expect(page.locator("h1")).to_have_text(TASK)
    expect(page.locator("#facts")).to_contain_text("2 branches · 1 jump")
    expect(page.locator(SELECTED)).to_contain_text("HEAD")
    expect(page.locator("#plot .arrow.jump")).to_have_count(1)

    left, target = (link.text_content() for link in page.locator("article.note .journey a").all())
    arrow = page.locator("#graph .arrow.jump").bounding_box()
    for row, y in ((target, arrow["y"]), (left, arrow["y"] + arrow["height"])):
        box = page.locator(f"#row-{row}").bounding_box()
        assert box["y"] < y < box["y"] + box["height"]
    expect(page.locator("article.note .journey span")).to_have_text(re.compile(r"k → ≈[\d.]+k tokens"))
    before, after = map(float, re.findall(r"[\d.]+", page.locator("article.note .journey span").text_content()))
    assert before > after

    transcript = page.locator("#transcript")
    expect(transcript).not_to_contain_text("I will try true division")
    page.locator("article.note .journey a").first.click()
    expect(transcript).to_contain_text("I will try true division")
    expect(transcript).not_to_contain_text("My note says")


def test_a_node_has_its_own_address_its_diff_and_a_command(demo_page):
    page = demo_page
    page.locator(".row:has(.files)").first.click()
    page.get_by_role("button", name="Changes").click()
    page.reload()
    expect(page.locator("#changes .added")).to_have_text("+    return [cents / people] * people")
    node = re.search(r"node=(\w+)", page.url)[1]
    expect(page.locator("#command")).to_have_text(f"playfilo --from {node}")

    page.locator(".row", has_text="Floor division").click()  # Its calls are answered only at that node.
    expect(page.locator("#changes h3")).to_contain_text("Changed by this step")
    expect(page.locator("footer")).to_contain_text(f"Continue nearbyplayfilo --from {node}")
    page.locator(".row.prompt").click()
    expect(page.locator("#changes")).to_contain_text("No file change at this step")
    page.go_back()
    expect(page.locator("#changes .added")).to_be_visible()

    page.locator(".row.note").click()
    expect(page.locator("#changes h3")).to_contain_text("Changed by the restore")
    expect(page.locator("#changes .removed")).to_have_text("-    return [cents / people] * people")
    for scope in ("Prompt", "Session"):
        page.locator("#change-scopes").get_by_role("button", name=scope).click()
        expect(page.locator("#changes h3")).to_contain_text(f"this {scope.lower()}1 file+2−1")


def test_search_leads_to_a_branch_that_was_left(demo_page):
    page = demo_page
    page.keyboard.type("/fractions\n")
    expect(page.locator(".hit mark").first).to_have_text("fractions")
    expect(page.locator(f"{SELECTED}:not(.on-path)")).to_be_visible()
    expect(page.locator("#transcript")).to_contain_text("Now the shares are fractions of a cent")


def test_the_keyboard_reaches_every_node_and_copies_the_command(page, demo_address):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(demo_address)
    expect(page.locator(CURRENT)).to_be_visible()
    page.keyboard.press("Home")
    rows = [row.get_attribute("id") for row in page.locator(".row").all()]
    for row in rows:
        expect(page.locator("#graph")).to_have_attribute("aria-activedescendant", row)
        page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowLeft")
    command = f"playfilo --from {rows[-2].removeprefix('row-')}"
    expect(page.locator("#command")).to_have_text(command)
    page.keyboard.press("c")
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == command
    page.keyboard.press("End")
    expect(page.locator("#follow")).to_have_text("Live")


def test_it_is_light_or_dark_and_fits_a_phone(page, demo_address):
    def brightness():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(demo_address)
    assert brightness() < 50
    page.locator("#theme").click()
    page.reload()
    assert brightness() > 200
    expect(page.locator(SELECTED)).to_be_in_viewport()
    page.get_by_role("button", name="Transcript").click()
    for selector in (CURRENT, "#copy", "#help-button"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    page.locator("#menu").click()
    expect(page.locator("a.session")).to_be_in_viewport()


@pytest.mark.parametrize(("fragment", "words"), [("node=nowhere", "was not found"), ("session=x", "no session 'x'")])
def test_a_stale_link_says_so_and_shows_the_latest_session(page, demo_address, fragment, words):
    page.goto(f"{demo_address}#{fragment}")
    expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.locator("h1")).to_have_text(TASK)


def test_it_follows_an_agent_from_before_there_is_a_store(page, stage):
    marks = []

    async def first(agent):
        await agent.prompt("First question")
        marks.append(agent.head)

    async def second(agent):
        await agent.prompt("Second question")

    async def rewind(agent):
        await agent.rewind(marks[0])
        await agent.prompt("Third question")

    with served(stage) as address:
        page.goto(address)
        expect(page.locator("#welcome")).to_be_visible()
        assert not stage.config.home.exists()
        session = stage.play(["First answer" + "\n\nTaller than the window." * 60], first)
        expect(page.locator(CURRENT)).to_contain_text("First answer")
        stage.play(["Second answer"], second, session=session)
        expect(page.locator(CURRENT)).to_contain_text("Second answer")
        expect(page.locator(CURRENT)).to_be_in_viewport()

        page.locator(".row", has_text="First question").click()
        stage.play(["Third answer"], rewind, session=session)
        expect(page.locator(".row", has_text="Third answer")).to_contain_text("HEAD")
        expect(page.locator("#graph .arrow.rewind")).to_have_count(1)
        expect(page.locator(CURRENT)).to_contain_text("First question")

        stage.play(["Forked answer"], second, from_node=marks[0])
        expect(page.locator(".row", has_text="Forked answer").locator(".tag.other")).to_be_visible()
        expect(page.locator("a.session")).to_have_count(2)
    expect(page.get_by_role("alert")).to_contain_text("The server has stopped")


def test_a_long_session_is_folded_and_only_partly_in_the_document(page, stage):
    entries = []
    for turn in range(200):
        usage = {"input": 100 * (turn % 100 + 1)}
        entries += [
            said("user", f"Question {turn}."),
            *(said("assistant", f"Step {turn}.{n}", usage=usage) for n in range(4)),
        ]
    entries.insert(500, {"type": "compaction", "summary": "All **so far**.", "firstKeptEntryId": "e495"})
    stage.load("long", entries)
    with served(stage, "pi:e500") as address:
        page.goto(address)
        expect(page.locator(CURRENT)).to_be_in_viewport()
        expect(page.locator(f"{CURRENT} strong")).to_have_text("so far")
        expect(page.locator(f"{CURRENT} .journey")).to_have_text(re.compile(r"10k → ≈1\d\d tokens"))
        expect(page.locator("#plot .mark.compaction")).to_have_count(1)
        assert page.locator(".row").count() < 100 and page.locator("article").count() < 100

        expect(page.locator(".row", has_text="Step 100.2")).to_have_count(0)
        page.keyboard.press("j")
        expect(page.locator(SELECTED)).to_contain_text("Question 100.")
        page.keyboard.press("Enter")
        expect(page.locator(".row", has_text="Step 100.2")).to_be_visible()

        page.locator("#transcript").evaluate("pane => pane.scrollTo(0, 0)")
        expect(page.locator("#transcript")).to_contain_text("Question 90.")

        page.get_by_role("button", name="Branches").click()
        expect(page.locator(".fold").first).to_contain_text("499 nodes99 prompts")
        page.locator("#plot").click(position={"x": 5, "y": 50})
        expect(page.locator(CURRENT)).to_contain_text("Question 0.")


def test_the_first_playfilos_store_shows_although_it_has_no_sessions(page, stage):
    store = shutil.copyfile(DATA / "v4" / "playfilo-v4.db", stage.folder / "old store.db")
    with served(stage, "--store", store) as address:
        page.goto(address)
        expect(page.locator("#facts")).to_contain_text("jump")
        expect(page.locator("#command")).to_contain_text(f"playfilo --store '{store}' --from ")
        page.locator(".row.note").last.click()
        expect(page.locator(f"{CURRENT} .journey")).to_contain_text("From")


MARKUP = "</script><!--<b id=x>bold</b> {{script}} \x1b[31mred \u202e\ud800"
AS_TEXT = "</script><!--<b id=x>bold</b> {{script}} \\x1b[31mred \\u202e\ufffd"


@pytest.mark.parametrize("how", ["served", "exported"])
def test_markup_and_escape_sequences_stay_text(page, stage, how):
    PIL.Image.new("RGB", (3, 2)).save(png := io.BytesIO(), "PNG")
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png.getvalue()).decode()}
    write = {"type": "toolCall", "id": "c", "name": "write", "arguments": {"path": "a.html", "content": MARKUP}}
    links = "![chart](https://example.invalid/a.png) [run](javascript:void(0)) [near](pulse)\n\n| a |\n|--:|\n| 1 |"
    entries = [
        said("user", MARKUP, image, image | {"mimeType": "image/svg+xml"}),
        said("assistant", {"type": "thinking", "thinking": MARKUP}, f"{MARKUP}\n\n{links}", write, model=MARKUP),
        said("toolResult", MARKUP, toolCallId="c", toolName="<b id=x>"),
        {"type": "label", "targetId": "e0", "label": MARKUP},
    ]
    stage.load("markup", entries, cwd=MARKUP)

    def check():
        for selector in ("h1", "#facts", "a.session", ".row.prompt", ".tag.label", ".prompt .text", ".result pre"):
            expect(page.locator(selector).first).to_contain_text(AS_TEXT)
        for selector in (".reply > .markdown", ".folded .markdown", ".call pre:last-child"):
            expect(page.locator(selector)).to_contain_text(AS_TEXT)
        expect(page.locator("#x")).to_have_count(0)
        expect(page.locator("img")).to_have_js_property("naturalWidth", 3)
        expect(page.locator(".markdown a")).to_have_text("chart")
        expect(page.locator(".markdown td")).to_have_css("text-align", "right")

    if how == "served":
        with served(stage) as address:
            page.goto(address)
            check()
    else:
        page.goto(exported(stage, stage.folder))
        check()


def test_the_export_command_gives_a_file_that_asks_for_nothing(page, demo, tmp_path):
    with demo.store() as store:
        session = sessions.recent(store, None)[0]
    html = playfilo("export", session.id, "--format", "html", env=demo.environ).stdout
    (file := tmp_path / "session.html").write_text(html)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.context.set_offline(True)
    page.goto(file.as_uri())
    expect(page.locator(CURRENT)).to_contain_text("Both tests pass.")
    assert requests == [file.as_uri()]
