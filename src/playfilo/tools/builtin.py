"""The tools that every agent starts with."""

from functools import partial

from playfilo.agent.runtime import Runtime
from playfilo.agent.tool import Tool
from playfilo.tools.bash import BASH
from playfilo.tools.edit import EDIT
from playfilo.tools.job import JOB
from playfilo.tools.memory import reading_tools
from playfilo.tools.plan import PLAN
from playfilo.tools.read import READ
from playfilo.tools.search import search_tool
from playfilo.tools.tobe import tobe_tool
from playfilo.tools.why import why_tool
from playfilo.tools.write import WRITE


def builtin_tools(runtime: Runtime) -> list[Tool]:
    view = partial(runtime.view, for_model=True)
    memory = [
        *reading_tools(view, with_images=True),
        search_tool(view, head_is_context=True),
        why_tool(runtime.services.config, view),
        tobe_tool(view),
    ]
    return [READ, WRITE, EDIT, BASH, JOB, PLAN, *memory]
