"""What a reader has before they start on a page."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

from playfilo import open_agent
from tests.docs.script import FIX
from tests.support.needs import ROOT

_CONFIG = """\
model = "scripted/model"
tasks.at_once = 1  # So that attempts take the script's steps in order.

[providers.scripted]
base_url = "{url}/v1"
models.model = {{ context_window = 200000, prices = {{ input = 3, output = 15 }} }}
"""


def settle_in(server, name, home):
    """A model that is set up, a name in git, and a key to log in with."""
    (home / ".playfilo").mkdir(mode=0o700)
    (home / ".playfilo" / "config.toml").write_text(_CONFIG.format(url=server.url))
    identity = f"[user]\nname = {name.title()}\nemail = {name}@example.com\n"
    (home / ".gitconfig").write_text(f"{identity}[init]\ndefaultBranch = main\n")
    # With these, a commit's id is the same in every run.
    return dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-05T09:00Z") | {
        "MY_OPENAI_KEY": "made-up-0123456789"
    }


def _shell(environment, script):
    subprocess.run(["sh", "-ec", script], env=environment, cwd=environment["PWD"], check=True)


def a_clone_of_playfilo(reader):
    ann = reader.environment()
    ann["PWD"] += "/playfilo"
    shutil.copytree(ROOT / "examples", f"{ann['PWD']}/examples", ignore=shutil.ignore_patterns("__pycache__"))


def the_shop(reader):
    """As after the tour's first commands."""
    ann = reader.environment()
    ann["PWD"] += "/shop"
    shutil.copytree(ROOT / "examples" / "shop", ann["PWD"], ignore=shutil.ignore_patterns("__pycache__"))
    _shell(ann, "git init -q; git add .; git commit -qm 'Start the shop'")


def _session(environment, prompt):
    async def run():
        home = f"{environment['HOME']}/.playfilo"
        async with open_agent(cwd=environment["PWD"], home=home, environ=environment) as agent:
            await agent.prompt(prompt)

    asyncio.run(run())


def the_shop_mended(reader):
    """As after the tour's first prompt."""
    the_shop(reader)
    _session(reader.environment(), FIX)


def a_second_session_that_is_stuck(reader):
    the_shop_mended(reader)
    _session(reader.environment(), "Run the checks.")


def a_colleague(reader):
    the_shop_mended(reader)
    ann, bob = reader.environment(), reader.environment("bob")
    _shell(ann, "git remote add origin git@example.com:acme/shop.git")
    _shell(bob, f"git clone -q {ann['PWD']}; git -C shop remote set-url origin https://example.com/acme/shop")
    bob["PWD"] += "/shop"
    _shell(ann, "mkdir ~/../team")


def a_past_in_claude_code(reader):
    the_shop(reader)
    ann = reader.environment()
    said = [
        {"role": "user", "content": "Why are prices text and not numbers?"},
        {"role": "assistant", "content": [{"type": "text", "text": "The till sends them as text, to keep cents."}]},
    ]
    common = {
        "sessionId": "03eb5929-6a41-4c57-9d0e-7b1f2c8a4e60",
        "cwd": ann["PWD"],
        "timestamp": "2026-01-05T09:00:00Z",
    }
    records = [
        common | {"type": each["role"], "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "message": each}
        for n, each in enumerate(said)
    ]
    (folder := Path(ann["HOME"], ".claude/projects/shop")).mkdir(parents=True)
    (folder / f"{common['sessionId']}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


SCENES = {
    "tour": a_clone_of_playfilo,
    "guides/switching": a_past_in_claude_code,
    "guides/colleague": a_colleague,
    "context": a_second_session_that_is_stuck,
    **dict.fromkeys(("guides/why", "search", "sessions", "projects", "upkeep", "travel", "terminal"), the_shop_mended),
}
"""Any other page starts in `the_shop`."""
