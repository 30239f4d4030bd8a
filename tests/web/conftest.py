import pytest

from playfilo.cli.running.demo_script import FILES, TASK, script
from tests.support.browser import chromium
from tests.support.stories import Stage


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path.resolve())


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's session, with its dead end and its jump. Tests only read it."""
    stage = Stage(tmp_path_factory.mktemp("demo").resolve())
    for name, text in FILES.items():
        (stage.project / name).write_text(text)

    async def story(agent):
        await agent.prompt(TASK)

    stage.play(script(restore_files=True), story)
    return stage


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Any script error, breach of the page's policy or request to another host fails the test."""
    problems = []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            problems.append(request.url)

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("request", check_request)
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        yield page
    assert problems == []
