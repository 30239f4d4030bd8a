"""Commands that read and change the agent's state."""

from playfilo.history.context import pi_context
from playfilo.history.entries import usage_json
from playfilo.history.jsontext import JsonObject
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.request import Data, Encoded, Request
from playfilo.hosts.rpc.stream import present, tokens_json
from playfilo.types import THINKING_LEVELS, Command, ModelInfo

_QUEUE_MODES = ("one-at-a-time", "all")
_SOURCES = {"extension": "extension", "template": "prompt", "skill": "skill"}


def get_state(host: Host, request: Request) -> JsonObject:
    agent, options, info = host.agent, host.agent.options, host.agent.session
    return present(
        model=(model := agent.model) and _model_json(model),
        thinkingLevel=agent.thinking,
        isStreaming=host.agent.is_running and not host.compacting,
        isCompacting=host.stream.is_compacting or bool(host.compacting),
        steeringMode=_QUEUE_MODES[options.all_steering_at_once],
        followUpMode=_QUEUE_MODES[options.all_follow_ups_at_once],
        sessionFile=info.file,
        sessionId=info.id,
        sessionName=info.name,
        autoCompactionEnabled=options.auto_compaction,
        messageCount=len(pi_context(agent.path)),
        pendingMessageCount=len(agent.queued),
        head=info.head,
        permissions=agent.permissions,
    )


def get_session_stats(host: Host, request: Request) -> JsonObject:
    stats, info = host.agent.stats(), host.agent.session
    totals, usage, window = stats.session, usage_json(stats.session.usage), stats.context_window
    return present(
        sessionFile=info.file,
        sessionId=info.id,
        userMessages=totals.user_messages,
        assistantMessages=totals.replies,
        toolCalls=totals.tool_calls,
        toolResults=totals.tool_results,
        totalMessages=totals.user_messages + totals.replies + totals.tool_results,
        tokens=tokens_json(totals.usage),
        cost=usage["cost"]["total"],
        unpricedReplies=totals.unpriced_replies,
        contextUsage=window
        and {"tokens": stats.context_tokens, "contextWindow": window, "percent": 100 * stats.context_tokens / window},
    )


def get_commands(host: Host, request: Request) -> JsonObject:
    def listed(command: Command) -> JsonObject:
        scope = "project" if command.path and command.path.is_relative_to(host.agent.cwd) else "user"
        origin = {"path": str(command.path or ""), "source": "local", "scope": scope, "origin": "top-level"}
        return {
            "name": command.name,
            "description": command.description,
            "source": _SOURCES[command.kind],
            "sourceInfo": origin,
        }

    return {"commands": [*map(listed, host.agent.commands)]}


def get_available_models(host: Host, request: Request) -> JsonObject:
    return {"models": [*map(_model_json, _available(host))]}


def set_model(host: Host, request: Request) -> JsonObject:
    return _model_json(host.agent.set_model(f"{request.text('provider')}/{request.text('modelId')}"))


def cycle_model(host: Host, request: Request) -> Data:
    names, current = [info.name for info in _available(host)], host.agent.model
    if len(names) < 2:
        return Encoded("null")
    model = host.agent.set_model(names[(names.index(current.name) + 1) % len(names) if current else 0])
    return {"model": _model_json(model), "thinkingLevel": host.agent.thinking, "isScoped": False}


def get_available_thinking_levels(host: Host, request: Request) -> JsonObject:
    return {"levels": THINKING_LEVELS}


def set_thinking_level(host: Host, request: Request) -> None:
    level = request.text("level")
    _think(host, THINKING_LEVELS[-1] if level == "max" else level)


def cycle_thinking_level(host: Host, request: Request) -> JsonObject:
    _think(host, THINKING_LEVELS[(THINKING_LEVELS.index(host.agent.thinking) + 1) % len(THINKING_LEVELS)])
    return {"level": host.agent.thinking}


def set_steering_mode(host: Host, request: Request) -> None:
    host.agent.set_options(all_steering_at_once=request.choice("mode", _QUEUE_MODES) == "all")


def set_follow_up_mode(host: Host, request: Request) -> None:
    host.agent.set_options(all_follow_ups_at_once=request.choice("mode", _QUEUE_MODES) == "all")


def set_auto_compaction(host: Host, request: Request) -> None:
    host.agent.set_options(auto_compaction=request.flag("enabled"))


def set_auto_retry(host: Host, request: Request) -> None:
    host.agent.set_options(auto_retry=request.flag("enabled"))


def _think(host: Host, level: str) -> None:
    host.agent.set_thinking(level)
    host.writer.send({"type": "thinking_level_changed", "level": host.agent.thinking})


def _available(host: Host) -> list[ModelInfo]:
    return [*{info.name: info for info in (*host.usable_models, host.agent.model) if info}.values()]


def _model_json(info: ModelInfo) -> JsonObject:
    return {
        "id": info.id,
        "name": info.id,
        "api": info.api,
        "provider": info.provider,
        "reasoning": True,  # Any model takes a thinking level from us, and one that cannot think ignores it.
        "input": ["text", "image"] if info.images else ["text"],
        "contextWindow": info.context_window,
    }
