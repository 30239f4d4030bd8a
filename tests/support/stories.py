"""Histories to look at: played by the real agent with a scripted model, or written as a session file."""

import asyncio
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from playfilo import open_agent
from playfilo.config import load_config
from playfilo.formats.read import read_source
from playfilo.history.entries import iso_time
from playfilo.history.messages import Text
from playfilo.llm.scripted import ScriptedModel
from playfilo.store.opening import open_store
from playfilo.transfer.ingest import ingest

_START = 1_750_000_000_000


@dataclass(frozen=True)
class Stage:
    """A user's home and a project in it."""

    folder: Path

    @property
    def project(self):
        (project := self.folder / "project").mkdir(exist_ok=True)
        return project

    @property
    def environ(self):
        return {"HOME": str(self.folder), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    @property
    def config(self):
        return load_config(self.folder / ".playfilo", self.environ)

    def store(self):
        return open_store(self.config, create=True)

    def play(self, steps, story, **options):
        """Runs `story(agent)`. A step that is a string is a reply of those words."""
        model = ScriptedModel(_saying(step) if isinstance(step, str) else step for step in steps)
        place = {"cwd": self.project, "home": self.config.home, "environ": self.environ, "discover": False}

        async def run():
            async with open_agent(model, **place, **options) as agent:
                await story(agent)
                return agent.session_id

        with ThreadPoolExecutor() as other_thread:  # Playwright keeps this thread's event loop busy.
            return other_thread.submit(asyncio.run, run()).result()

    def load(self, session_id, entries, **header):
        """Imports entries, each under the one before it unless it names a `parentId`. Their ids are e0, e1…"""
        header = {"type": "session", "version": 3, "id": session_id, "cwd": str(self.project)} | header
        lines = [header | {"timestamp": iso_time(_START)}]
        for index, entry in enumerate(entries):
            links = {"id": f"e{index}", "parentId": f"e{index - 1}" if index else None}
            lines.append({"type": "message", "timestamp": iso_time(_START + index * 1000)} | links | entry)
        (file := self.folder / f"{session_id}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        with self.store() as store:
            return ingest(store, read_source(file, print)).session


def said(role, *content, **fields):
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return {"message": {"role": role, "content": parts, **fields}}


def _saying(text):
    return lambda _: [Text(text)]
