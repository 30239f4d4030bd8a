"""Answering the extension until Pi ends."""

import traceback
from contextlib import suppress

from playfilo.errors import PlayfiloError
from playfilo.history.jsontext import JsonObject
from playfilo.hosts.pi.bridge import Bridge
from playfilo.hosts.pi.link import Link


async def serve(link: Link) -> None:
    bridge: Bridge | None = None
    why_not = "No session is open."
    for message in link:
        with link.busy():
            try:
                if message["event"] == "open":
                    await _close(bridge)
                    bridge = None
                    bridge = Bridge(link, **message["arguments"])
                elif bridge is None:
                    raise PlayfiloError(why_not)
                elif message["event"] == "entry":
                    bridge.capture.add(message["entry"])
                else:
                    link.send(id=message["id"], result=await bridge.handle(message["event"], message["arguments"]))
            except Exception as error:  # Whatever fails here, Pi must go on.
                why_not = _report(link, message, error)
    await _close(bridge)


async def _close(bridge: Bridge | None) -> None:
    if bridge:
        with suppress(PlayfiloError):
            await bridge.close()


def _report(link: Link, message: JsonObject, error: Exception) -> str:
    problem = str(error) if isinstance(error, PlayfiloError) else traceback.format_exception_only(error)[-1].strip()
    if "id" in message:
        link.send(id=message["id"], error=problem)
    return problem
