"""A stdio server of the handshake era with instructions, resources, prompts, and a tool that changes its lists."""

import json
import sys

ABLE = {"tools": {"listChanged": True}, "prompts": {"listChanged": True}, "resources": {}}
PAGES = {"wiki://home": {"text": "Welcome home."}, "wiki://a page": {"text": "Spaced."}, "wiki://zip": {"blob": "bm8="}}
ARGUMENTS = [{"name": "file", "required": True}, {"name": "focus"}]
tools, prompts = ["first", "change", "shuffle"], ["review"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def result(method, given):
    match method:
        case "initialize":
            info, advice = {"name": "wiki", "version": "1"}, " ".join(sys.argv[1:])
            return {"protocolVersion": "2025-06-18", "capabilities": ABLE, "serverInfo": info, "instructions": advice}
        case "tools/list":
            return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools]}
        case "tools/call":
            if given["name"] == "change":
                tools[tools.index("first")], prompts[0] = "second", "audit"
            if given["name"] in ("change", "shuffle"):
                tools.reverse()
                send(method="notifications/tools/list_changed")
            return {"content": [{"type": "text", "text": f"{given['name']} was called"}]}
        case "prompts/list":
            return {"prompts": [{"name": name, "description": "Look", "arguments": ARGUMENTS} for name in prompts]}
        case "prompts/get":
            return {"messages": [{"role": "user", "content": {"type": "text", "text": f"Look: {given['arguments']}"}}]}
        case "resources/list":
            return {"resources": [{"uri": "wiki://home", "name": "Home", "description": "The first page"}]}
        case "resources/read" if given["uri"] in PAGES:
            return {"contents": [{"uri": given["uri"], **PAGES[given["uri"]]}]}
    return None


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        found = result(request["method"], request.get("params") or {})
        send(id=request["id"], **{"result": found} if found else {"error": {"code": -32601, "message": "Not here"}})
