"""What a reply's finish reason means. Every server has words of its own, so they are judged by their sense."""

import re

from pydantic_ai import messages as ai

from playfilo.history.messages import Usage
from playfilo.llm.model import ModelError
from playfilo.redaction import Redactor
from playfilo.text import one_line, printable

_OUT_OF_ROOM = re.compile(r"length|max(imum)?_?(new_|output_|completion_)?tokens?|token_limit", re.IGNORECASE)
_DECLINED = re.compile(
    "filter|sensitive|safety|recitation|prohibit|block|guardrail|refus|moderat|policy|spii|toxic", re.IGNORECASE
)
_FAILED = re.compile(
    "err|fail|abort|cancel|timeout|timed|insufficient|malformed|invalid|unexpected|overload|exception|repetition"
    "|exhaust|unavailable|rate_?limit|incomplete|disconnect",
    re.IGNORECASE,
)


def ran_out_of_room(response: ai.ModelResponse) -> bool:
    return response.finish_reason == "length" or bool(_OUT_OF_ROOM.search(_reason(response)))


def check_ending(response: ai.ModelResponse, name: str, usage: Usage | None, redactor: Redactor) -> None:
    """Raises unless the reply is one to act on. A reply that failed is paid for all the same."""
    reason = printable(one_line(redactor.mask(_reason(response)), 300))
    if re.search("context_(window|length)_exceeded", reason):
        raise ModelError(f"{name}: the context window filled up during the reply", "overflow", usage=usage)
    if response.finish_reason == "content_filter" or _DECLINED.search(reason):
        raise ModelError(f"{name}: the provider declined to answer: {reason or 'blocked'}", usage=usage)
    if response.finish_reason == "error" or (_FAILED.search(reason) and response.finish_reason != "length"):
        raise ModelError(f"{name}: the reply failed: the server ended it with {reason!r}", "transient", usage=usage)
    if not (response.finish_reason or reason):
        raise ModelError(f"{name}: the reply broke off: the stream ended early", "transient", usage=usage)


def _reason(response: ai.ModelResponse) -> str:
    details = response.provider_details or {}
    return str(details.get("refusal") or details.get("finish_reason") or "")
