"""Commands that ask a side question, and adopt the files of a task."""

from playfilo.history.jsontext import JsonObject
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.request import Request
from playfilo.hosts.rpc.stream import task_json


async def btw(host: Host, request: Request) -> JsonObject:
    task = await host.agent.btw(request.text("message"))
    return {"task": task and task_json(task)}


async def adopt(host: Host, request: Request) -> JsonObject:
    move = await host.agent.adopt(request.text("node"), conversation=request.flag("conversation", False))
    return {"head": host.agent.head, "summary": move.summary, "files": list(move.restored)}
