"""A stdio server of the handshake era. It has no SDK, so it starts at once and can misbehave in any way."""

import json
import os
import sys
from pathlib import Path

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
AWKWARD = {
    "type": "object",
    "anyOf": [{"required": ["a"]}],
    "properties": {"list": {"type": "array"}, "tree": {"$ref": "#/$defs/tree"}, "lost": {"$ref": "#/$defs/nowhere"}},
    "$defs": {"tree": TREE},
}
PAGES = [
    [{"name": name, "inputSchema": {"type": "object"}} for name in ("about", "hang", "die", "huge", "mixed", "refuse")],
    [
        {"name": "odd.name/" + "x" * 70, "inputSchema": AWKWARD},
        {"name": "bad_argument", "inputSchema": {"type": "object", "properties": {"$filter": {}}}},
        {"name": "bad_schema", "inputSchema": {"type": "object", "properties": {"a": {"type": "text"}}}},
    ],
]


def text(words):
    return {"type": "text", "text": words}


def answer(method, parameters):
    match method, parameters.get("name"):
        case "initialize", _:
            info = {"name": "plain", "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        case "tools/list", _:
            return {"result": {"tools": PAGES[1]} if "cursor" in parameters else {"tools": PAGES[0], "nextCursor": "2"}}
        case "tools/call", "hang":
            return None
        case "tools/call", "die":
            sys.exit(f"dying with {os.environ.get('API_TOKEN')}")
        case "tools/call", "huge":
            return {"result": {"content": [text("a line of it\n" * 400_000)]}}
        case "tools/call", "mixed":
            images = [{"type": "image", "data": data, "mimeType": "image/png"} for data in (PIXEL, "bm8=")]
            resource = {"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}}
            return {"result": {"content": [*images, resource], "isError": True}}
        case "tools/call", name if name != "refuse":
            facts = {"pid": os.getpid(), "cwd": str(Path.cwd()), "args": sys.argv[1:], "env": dict(os.environ)}
            return {"result": {"content": [], "structuredContent": facts}}
    return {"error": {"code": -32601, "message": "Not here"}}


Path("started").write_text(str(os.getpid()))
print("a banner that is no JSON", flush=True)
print("\x1b[2Jchatter\n" * 20_000, file=sys.stderr)
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and "mute" not in sys.argv and (reply := answer(request["method"], request.get("params") or {})):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
