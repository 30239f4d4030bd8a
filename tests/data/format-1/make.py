"""Made the files beside it. From the repository's root: `.venv/bin/python -m tests.data.format-1.make`.

Once format 1 is released, never run it again: the files then stand for what users have on their disks.
"""

import asyncio
import json
import os
import shutil
from pathlib import Path

from playfilo import Image, Text, open_history
from playfilo.history.context import pi_context
from playfilo.history.messages import Thinking
from tests.support.director import directed
from tests.support.running import configure, playfilo
from tests.support.transcripts import PIXEL, claude_session, write

HERE = Path(__file__).parent
# A store records its folders, so they get a name that says nothing about who made it.
STAGE = Path("/tmp/playfilo-format-1")


async def converse():
    async with directed(cwd=STAGE / "garden", system_prompt="You keep a garden.") as director:
        agent, call = director.agent, director.call
        await agent.prompt("Plan the herb bed. Odd text must survive: \0 \ud800 🌿", [Image(PIXEL, "image/png")])
        start = await director.prompt([Thinking("Write it down.", "signed"), call("write", path="bed", content="mint")])
        agent.label("planted")
        agent.set_name("Herb bed")
        await director.prompt([Text("The gate's code is marigold-4711-trowel. Lovage would crowd the bed.")])
        await director.jump(start, "keep")
        agent.set_thinking("high")
        await agent.compact()
        end = await director.prompt([Text("Sow the basil in May.")])
        await director.prompt([Text("Or in June.")])
        await agent.rewind(end)
        return agent.session_id, agent.session_file, pi_context(agent._runtime.session.path)


def main():
    home = STAGE / ".playfilo"
    environment = {"PATH": os.environ["PATH"], "HOME": str(STAGE)}
    os.environ.clear()
    os.environ.update(environment)
    STAGE.mkdir(0o700)
    try:
        (STAGE / "garden").mkdir()
        configure(home, "[snapshots]\nenabled = false")
        session_id, file, context = asyncio.run(converse())
        playfilo("import", write(STAGE / "claude.jsonl", claude_session()))
        playfilo("forget", "--text", "--yes", stdin="marigold-4711-trowel")
        with open_history() as history:
            paths = {
                session.id: [node.id for node in history.ancestors(session.head)]
                for session in history.sessions(all_projects=True)
            }
        expected = {"session": session_id, "paths": paths, "context": context}
        (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
        shutil.copyfile(home / "playfilo.db", HERE / "playfilo.db")
        shutil.copyfile(file, HERE / "session.jsonl")
    finally:
        shutil.rmtree(STAGE)


if __name__ == "__main__":
    main()
