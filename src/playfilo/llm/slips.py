"""Slips that models make in writing a call."""

import re
from collections.abc import Collection
from typing import Any

from playfilo.history import jsontext
from playfilo.history.messages import AssistantMessage, Thinking

CHECK_THE_PARSER = (
    "Check that the server parses this model's tool calls: --jinja and a chat template with tools for llama.cpp, "
    "--enable-auto-tool-choice and the model's --tool-call-parser for vLLM, a model that supports tools for Ollama."
)

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f]")
_QUOTED = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|^> [^\n]*", re.DOTALL | re.MULTILINE)
_FENCES = re.compile(r"\A```\w*\s*|\s*```\Z")
# The openings of a call in the chat templates of Hermes and Qwen, Llama, Mistral, DeepSeek, Kimi, GLM, MiniMax,
# gpt-oss and Gemma. `{name}` is one of the tools.
_OPENINGS = (
    r"<[|｜]?(?:\w+:)?(?:tool|function)[_▁]?calls?[|｜]?>\s*(?:[{{\[]|<(?!/)|(?:call:)?{name}\b)",
    r"<function={name}\b",
    r"<invoke name=.{name}\b",
    r"<[|｜]+DSML[|｜]",
    r"<[|｜]tool[_▁]calls?[_▁](?:section_)?begin[|｜]>",
    r"<\|python_tag\|>",
    r"\[TOOL_(?:CALLS|REQUEST)\]\s*(?:[{{\[]|{name}\b)",
    r"\bto=functions\.{name}\b",
    r"^{name}\[ARGS\]",
)
_NAMED, _ARGUMENTS = r'"(?:name|tool)":\s*"{name}"', '"(?:arguments|parameters|args)":'
_BARE_JSON = r'\[?\s*{{\s*(?:"type":\s*"function",\s*)?' + rf"(?:{_NAMED},\s*{_ARGUMENTS}|{_ARGUMENTS}.*{_NAMED})"


def loads_as_meant(text: str) -> Any:
    """JSON in which strings may hold bare line breaks and tabs. Raises `ValueError`."""
    try:
        return jsontext.loads(text)
    except ValueError:
        return jsontext.loads(_STRING.sub(lambda string: _CONTROL.sub(_escaped, string[0]), text))


def writes_a_call(reply: AssistantMessage, tools: Collection[str]) -> bool:
    """Whether a reply that made no call holds one as text. Quoted, or within a sentence, it is an example."""
    if reply.calls or not tools:
        return False
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    text = reply.text.strip() or "\n".join(part.text for part in reply.content if isinstance(part, Thinking))
    if re.match(_BARE_JSON.format(name=name), _FENCES.sub("", text)):
        return True
    # Something stays in a quotation's place, so that what follows it does not seem to start the line.
    if _QUOTED.sub("", text).strip():
        text = _QUOTED.sub("…", text)
    text = _FENCES.sub("", text)
    # A model stops after its calls. Where words follow, only one that stands apart from them is meant.
    apart = "" if text.endswith((">", "}", "]")) else r"(?:^[ \t]*|(?<=[.:!?>]))"
    openings = "|".join((*_OPENINGS, f"^{_BARE_JSON}")).format(name=name)
    return bool(re.search(f"{apart}(?:{openings})", text, re.MULTILINE))


def _escaped(control: re.Match[str]) -> str:
    return f"\\u{ord(control[0]):04x}"
