"""Commands that read and change the agent's state."""

from dataclasses import replace
from pathlib import Path

from playfilo.agent.moves import THINKING_LEVELS, thinking_level
from playfilo.history.context import pi_context
from playfilo.history.entries import usage_json
from playfilo.history.jsontext import JsonObject
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.request import Data, Encoded, Request
from playfilo.hosts.rpc.stream import present
from playfilo.llm.model import ModelInfo

_QUEUE_MODES = ("one-at-a-time", "all")


def get_state(host: Host, request: Request) -> JsonObject:
    runtime, queues, info = host.runtime, host.runtime.queues, host.runtime.session.info
    return present(
        model=runtime.model_info and _model_json(runtime.model_info),
        thinkingLevel=runtime.thinking,
        isStreaming=host.agent.is_running and not host.compacting,
        isCompacting=host.stream.is_compacting or bool(host.compacting),
        steeringMode=_QUEUE_MODES[queues.all_steering_at_once],
        followUpMode=_QUEUE_MODES[queues.all_follow_ups_at_once],
        sessionFile=info.file,
        sessionId=info.id,
        sessionName=info.name,
        autoCompactionEnabled=runtime.compaction.enabled,
        messageCount=len(pi_context(runtime.session.path)),
        pendingMessageCount=len(queues.steering) + len(queues.follow_ups),
        head=info.head,
    )


def get_session_stats(host: Host, request: Request) -> JsonObject:
    stats, info = host.agent.stats(), host.runtime.session.info
    totals, usage, window = stats.session, usage_json(stats.session.usage), stats.context_window
    tokens = {key: usage[key] for key in ("input", "output", "cacheRead", "cacheWrite")}
    return present(
        sessionFile=info.file,
        sessionId=info.id,
        userMessages=totals.user_messages,
        assistantMessages=totals.replies,
        toolCalls=totals.tool_calls,
        toolResults=totals.tool_results,
        totalMessages=totals.user_messages + totals.replies + totals.tool_results,
        tokens=tokens | {"total": usage["totalTokens"]},
        cost=usage["cost"]["total"],
        unpricedReplies=totals.unpriced_replies,
        contextUsage=window
        and {"tokens": stats.context_tokens, "contextWindow": window, "percent": 100 * stats.context_tokens / window},
    )


def get_commands(host: Host, request: Request) -> JsonObject:
    def listed(name: str, description: str, source: str, path: Path | None) -> JsonObject:
        scope = "project" if path and path.is_relative_to(host.runtime.services.cwd) else "user"
        origin = {"path": str(path or ""), "source": "local", "scope": scope, "origin": "top-level"}
        return {"name": name, "description": description, "source": source, "sourceInfo": origin}

    resources = host.runtime.resources
    return {
        "commands": [
            *(listed(name, command.description, "extension", None) for name, command in host.agent._commands.items()),
            *(listed(each.name, each.description, "prompt", each.path) for each in resources.templates),
            *(listed(f"skill:{each.name}", each.description, "skill", each.path) for each in resources.skills),
        ]
    }


def get_available_models(host: Host, request: Request) -> JsonObject:
    return {"models": [*map(_model_json, _available(host))]}


def set_model(host: Host, request: Request) -> JsonObject:
    host.agent.set_model(f"{request.text('provider')}/{request.text('modelId')}")
    return _model_json(host.runtime.model.info)


def cycle_model(host: Host, request: Request) -> Data:
    names, runtime = [info.name for info in _available(host)], host.runtime
    if len(names) < 2:
        return Encoded("null")
    host.agent.set_model(names[(names.index(runtime.model.info.name) + 1) % len(names)])
    return {"model": _model_json(runtime.model.info), "thinkingLevel": runtime.thinking, "isScoped": False}


def get_available_thinking_levels(host: Host, request: Request) -> JsonObject:
    return {"levels": THINKING_LEVELS}


def set_thinking_level(host: Host, request: Request) -> None:
    level = request.text("level")
    _think(host, THINKING_LEVELS[-1] if level == "max" else level)


def cycle_thinking_level(host: Host, request: Request) -> JsonObject:
    _think(host, THINKING_LEVELS[(THINKING_LEVELS.index(host.runtime.thinking) + 1) % len(THINKING_LEVELS)])
    return {"level": host.runtime.thinking}


def set_steering_mode(host: Host, request: Request) -> None:
    host.runtime.queues.all_steering_at_once = request.choice("mode", _QUEUE_MODES) == "all"


def set_follow_up_mode(host: Host, request: Request) -> None:
    host.runtime.queues.all_follow_ups_at_once = request.choice("mode", _QUEUE_MODES) == "all"


def set_auto_compaction(host: Host, request: Request) -> None:
    host.runtime.compaction = replace(host.runtime.compaction, enabled=request.flag("enabled"))


def set_auto_retry(host: Host, request: Request) -> None:
    host.runtime.retry = replace(host.runtime.retry, enabled=request.flag("enabled"))


def _think(host: Host, level: str) -> None:
    host.agent.set_thinking(thinking_level(level))
    host.writer.send({"type": "thinking_level_changed", "level": host.runtime.thinking})


def _available(host: Host) -> list[ModelInfo]:
    return [*{info.name: info for info in (*host.usable_models, host.runtime.model_info) if info}.values()]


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
