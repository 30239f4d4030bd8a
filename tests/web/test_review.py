"""Reviewing in Chromium: nothing is dropped, attempts stand side by side, and a line leads to `why`."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.support.browser import serving
from tests.support.crew import bash, crewed
from tests.support.stories import said

KEPT = [r"Edit __init__.py in C:\tmp\*.txt &amp; 2 * 3 * 4", "[ref]: https://example.invalid/a", "src/**/*.py or **/x"]
KEPT += ["f(*args, **kwargs) or (*a, *b) of *c *d", "    indented = *a* + b"]
FENCED = "```py title=a.py\n# no heading\n- *x*\n```"


def test_text_calls_and_addresses_of_an_old_session(page, stage):
    edit = {
        "type": "toolCall",
        "id": "c",
        "name": "edit",
        "arguments": {"path": "a.py", "oldText": "a", "newText": "b"},
    }
    entries = [
        said("user", "שלום, עולם!"),
        said("assistant", "\n\n".join([*KEPT, FENCED, "- **bold** `code`", "| a |\n|---|\n| 1 | extra |"]), edit),
        said("toolResult", "No match", toolCallId="c", toolName="edit", isError=True),
    ]
    stage.load("an-old-session", entries)
    stage.load("elsewhere", [said("user", "A zebra")], cwd="/other/zoo")
    page.set_viewport_size({"width": 480, "height": 800})
    with serving(cwd=stage.project, env=stage.environ) as address:
        page.goto(f"{address}#session=an-old")
        expect(page.locator("#follow")).to_contain_text("Last step")
        page.keyboard.press("t")
        for text in [*KEPT, "title=a.py", "# no heading - *x*", "bold code", "extra"]:
            expect(page.locator(".markdown")).to_contain_text(text)
        expect(page.locator(".prompt .text")).to_have_css("direction", "rtl")
        expect(page.locator(".call > summary")).to_have_attribute("data-outcome", "failed")
        expect(page.locator("article.error .detail")).to_have_text("a.py")
        page.keyboard.press("r")
        expect(page.locator(".source")).to_contain_text("- **bold** `code`")

        page.keyboard.type("/zebra\n")
        expect(page.get_by_role("button", name="Search all projects")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator(".hit")).to_contain_text("zoo · user")
        page.reload()
        expect(page.locator("#scopes [aria-pressed=true]")).to_have_text("All projects")


def test_attempts_stand_side_by_side_with_their_checks_and_a_line_leads_to_why(page, stage):
    async def story():
        async with crewed(cwd=stage.project, home=stage.config.home, environ=stage.environ) as crew:
            crew.script(**{"Write it": [step] * 4})
            attempts = await crew.agent.attempt("Write it", n=2, check="seq 20; grep exact sum.txt")
            await crew.agent.adopt(next(each.head for each in attempts if each.passed), conversation=True)
            return crew.agent.session_id

    def step(request):
        return bash(f"echo {next(words)} > sum.txt") if len(request.messages) == 1 else "Written."

    words = iter(["exact", "rough"])
    with ThreadPoolExecutor() as other_thread:
        session = other_thread.submit(asyncio.run, story()).result()
    with serving(cwd=stage.project, env=stage.environ) as address:
        page.goto(address)
        expect(page.locator("article.note .speaker")).to_have_text("adoption")
        expect(page.locator("#facts")).to_contain_text("2 tasks for $0.040")
        page.get_by_role("link", name="Side by side").click()
        good, bad = (page.locator(".rival", has_text=f"+{word}") for word in ("exact", "rough"))
        expect(good.locator("h3 .tag")).to_have_text(["kept", "check passed"])
        expect(bad.locator("h3 .tag")).to_have_text(["check failed"])
        expect(bad.locator(".check")).to_contain_text("$ seq 20; grep exact sum.txt … 11 12")
        expect(page.locator("a.session")).to_have_count(1)
        good.locator(".numbered button").click()
        expect(page.locator(".why")).to_contain_text("Write it")
        page.keyboard.type("/rough\n")
        expect(page).to_have_url(re.compile(f"session={session}.*find=rough"))


def test_a_fork_has_its_own_cost_and_news_loses_no_click(page, stage):
    usage = {"input": 10, "cost": {"total": 0.5}}
    fold = {"type": "compaction", "summary": "So far.", "firstKeptEntryId": "e0"}
    parent = stage.load("parent", [said("user", "First"), fold, said("assistant", "Paid for.", usage=usage)])
    fork = stage.play(["Forked."], lambda agent: agent.prompt("Second"), from_node=parent.head)
    with serving(cwd=stage.project, env=stage.environ) as address:
        page.goto(f"{address}#node={parent.head[:8]}")
        expect(page.locator("#facts")).to_contain_text("1 compaction · $0.50")
        page.locator("#graph").press("End")
        expect(page).to_have_url(f"{address}#session=parent")

        page.locator("a.session", has_text="Second").click()
        expect(page.locator("#reading")).to_contain_text("Forked.")
        expect(page.locator("#facts")).not_to_contain_text(re.compile(r"\$|compaction"))
        page.locator(".row", has_text="Paid for.").hover()
        page.mouse.down()
        with page.expect_response("**/sessions?*"):
            stage.load("news", [said("user", "Elsewhere")])
        page.wait_for_timeout(700)
        page.mouse.up()
        expect(page).to_have_url(f"{address}#session={fork}&node={parent.head[:12]}")
