"""Which failures are worth a retry, and how to word them."""

import re
from collections.abc import Collection
from typing import Any, Literal

from pydantic_ai import exceptions as raised

from playfilo.llm.model import ModelError
from playfilo.llm.providers import Target
from playfilo.redaction import Redactor
from playfilo.text import one_line, printable

Kind = Literal["transient", "overflow", "fatal"]

_OVERFLOW = re.compile(
    r"prompt is too long|exceed_context_size_error|context_length_exceeded|maximum (context|prompt) length"
    r"|exceeds? (the )?(available |model's )?context (window|size|limit|length)|input token count.{0,40}exceeds",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:n_ctx'?:|maximum (?:context|prompt) length (?:is|of)|tokens allowed|context size|tokens >) \(?(\d[\d,]{2,11})"
)


def explain(error: Exception, target: Target, secrets: Collection[str], *, reached_before: bool) -> ModelError:
    body = getattr(error, "body", None)
    kind, cause = _classify(error, target, reached_before)
    # Masked before it is cut, or half a key could remain.
    detail = printable(one_line(Redactor(set(secrets)).mask(_message_in(body) or _bare_message(error)), 400))
    window = _WINDOW.search(str(body)) if kind == "overflow" else None
    return ModelError(
        f"{target.name}: {cause}" + (f": {detail}" if detail else ""),
        kind,
        retry_after=getattr(error, "retry_after", None),
        window=int(window[1].replace(",", "")) if window else None,
        too_many_bytes=getattr(error, "status_code", None) == 413,
    )


def _classify(error: Exception, target: Target, reached_before: bool) -> tuple[Kind, str]:
    status = getattr(error, "status_code", None)
    match error:
        case raised.ModelQuotaExceededError():
            return "fatal", "the account's quota or credit is used up"
        case raised.ModelRateLimitError():
            return "transient", "rate limited"
        case _ if (
            isinstance(error, raised.ModelContextWindowExceededError) or status == 413 or _OVERFLOW.search(str(error))
        ):
            return "overflow", "the conversation does not fit the context window"
        case raised.ModelAuthenticationError():
            return "fatal", f"access was refused ({_key_hint(target)})"
        case raised.ModelNotFoundError():
            return "fatal", f"{target.base_url} has no such model, or is the wrong URL (see --list-models)"
        case raised.ModelConnectionError(phase="connect"):
            # A server that has never answered is most likely a wrong address.
            return "transient" if reached_before else "fatal", f"cannot connect to {target.base_url}"
        case raised.ModelTimeoutError() if not status:
            return "transient", f"the server was silent for {target.provider.stall_timeout:g} s"
        case raised.ModelConnectionError():
            return "transient", "the reply broke off"
        case raised.ModelHTTPError(status_code=code) if code >= 500 or code == 409:
            return "transient", f"the server failed (HTTP {code})"
        case raised.ModelHTTPError() | raised.ModelRequestRejectedError():
            return "fatal", "the request was refused" + (f" (HTTP {status})" if status else "")
        case raised.ModelAPIError():
            return "transient", "the server sent no usable reply"
    return "fatal", f"the request failed ({type(error).__name__})"


def _key_hint(target: Target) -> str:
    if target.provider.api_key_command:
        return "check the key that api_key_command prints"
    return f"check {target.provider.api_key_env}" if target.key else "no key was sent; see api_key_env in config.toml"


def _message_in(body: Any) -> str:
    """The innermost message of an error's body."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    return str(body or "")


def _bare_message(error: Exception) -> str:
    if isinstance(error, raised.ModelHTTPError | raised.ModelTimeoutError):
        return ""
    # The SDKs say only "Connection error"; the first cause tells DNS from TLS from a closed port.
    cause: BaseException = error
    while isinstance(error, raised.ModelConnectionError) and cause.__cause__ and str(cause.__cause__):
        cause = cause.__cause__
    return str(cause)
