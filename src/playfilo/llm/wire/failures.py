"""Which failures are worth a retry, and how to word them."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pydantic_ai import exceptions as raised

from playfilo.history.entries import as_object
from playfilo.llm.model import FailureKind, KeyRefused, ModelError, Request
from playfilo.llm.providers import Target
from playfilo.llm.wire.http import proxy_in_use
from playfilo.llm.wire.parts import parsed
from playfilo.llm.wire.refusals import Refusal
from playfilo.redaction import Redactor
from playfilo.text import one_line, printable

_LONGEST_BODY = 4000


def explain(
    error: Exception, request: Request, target: Target, secrets: Collection[str], *, reached_before: bool
) -> ModelError:
    # The SDK's own error has the whole body, of which pydantic-ai sometimes keeps only the message.
    bodies = [body for each in _causes(error) if (body := getattr(each, "body", None))]
    said = max(map(_message_in, bodies), key=len, default="")
    refusal = Refusal(
        getattr(error, "status_code", None),
        f"{said} {_codes_in(bodies[-1]) if bodies else ''}"[:_LONGEST_BODY],
        request,
        target.options.context_window,
    )
    kind, cause = _classify(error, refusal, target, reached_before)
    # Masked before it is cut, or half a key could remain.
    detail = printable(one_line(Redactor(set(secrets)).mask(said or _bare_message(error)), 400))
    refused = kind == "fatal" and isinstance(error, raised.ModelAuthenticationError)
    return (KeyRefused if refused else ModelError)(
        f"{target.name}: {cause}" + (f": {detail}" if detail else ""),
        kind,
        retry_after=getattr(error, "retry_after", None),
        window=refusal.named_window if kind == "overflow" else None,
        rate_limited=kind == "transient"
        and isinstance(error, raised.ModelRateLimitError | raised.ModelOverloadedError),
        too_many_bytes=kind == "overflow" and refusal.too_many_bytes,
    )


def _classify(error: Exception, refusal: Refusal, target: Target, reached_before: bool) -> tuple[FailureKind, str]:
    status = refusal.status
    unexplained_at_cerebras = target.provider_name == "cerebras" and status == 400 and not refusal.words.strip()
    match error:
        case raised.ModelQuotaExceededError():
            return "fatal", "the account's quota or credit is used up"
        case _ if (
            isinstance(error, raised.ModelContextWindowExceededError) or refusal.too_long or unexplained_at_cerebras
        ):
            return "overflow", "the conversation does not fit the context window"
        case raised.ModelRateLimitError():
            return "transient", "rate limited"
        case raised.ModelAuthenticationError():
            return "fatal", f"access was refused ({_key_hint(target)})"
        case _ if refusal.against_an_image:
            return "image", "the server refused a request with an image"
        case raised.ModelNotFoundError():
            return "fatal", f"{target.base_url} has no such model, or is the wrong URL (see --list-models)"
        case raised.ModelConnectionError() if any("CERTIFICATE_VERIFY" in str(each) for each in _causes(error)):
            return "fatal", f"the certificate of {target.base_url} is not trusted (SSL_CERT_FILE names those that are)"
        case raised.ModelConnectionError(phase="connect"):
            # A server that has never answered is most likely a wrong address.
            route = f" through the proxy in {variable}" if (variable := proxy_in_use(target.base_url)) else ""
            return "transient" if reached_before else "fatal", f"cannot connect to {target.base_url}{route}"
        case raised.ModelTimeoutError() if not status:
            return "transient", f"the server was silent for {target.provider.stall_timeout:g} s"
        case raised.ModelConnectionError():
            return "transient", "the reply broke off"
        case raised.ModelHTTPError(status_code=code) if code >= 500 or code in (408, 409, 424):
            return "transient", f"the server failed (HTTP {code})"
        case raised.ModelHTTPError() | raised.ModelRequestRejectedError():
            return "fatal", "the request was refused" + (f" (HTTP {status})" if status else "")
        case raised.ModelAPIError():
            return "transient", "the server sent no usable reply"
    return "fatal", f"the request failed ({type(error).__name__})"


def _key_hint(target: Target) -> str:
    if target.key:
        return f"check {target.key.source}"
    if target.provider.uses_cloud_credentials:
        return "check the cloud's credentials, and that they may use this model"
    return "no key was sent; see api_key_env in config.toml"


def _message_in(body: Any) -> str:
    """The innermost message of an error's body. OpenRouter wraps that of the host which it asked."""
    if isinstance(body, str) and body.startswith(("{", "[")):
        body = parsed(body, object) or body
    if isinstance(body, list) and body:
        return _message_in(body[0])
    if not isinstance(body, dict):
        return str(body or "")
    inner = next(filter(None, map(body.get, ("error", "Error", "message", "Message", "detail", "msg"))), None)
    message = _message_in(inner) if inner else str(body)
    if raw := (metadata := as_object(body.get("metadata"))).get("raw"):
        return f"{message}: {metadata.get('provider_name') or 'the host'} said: {_message_in(raw)}"
    return message


def _codes_in(body: Any) -> str:
    """What an error says beside its message, such as `context_length_exceeded`."""
    error = as_object(as_object(body).get("error")) or as_object(body)
    codes = " ".join(str(error[key]) for key in ("code", "type") if error.get(key))
    # Any refusal can have these two, and a 413 for one request's size has the second.
    codes = re.sub("invalid_request_error|rate_limit_exceeded", "", codes)
    return f"\n{codes}" + (f" n_ctx: {error['n_ctx']}" if "n_ctx" in error else "")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _bare_message(error: Exception) -> str:
    if isinstance(error, raised.ModelHTTPError | raised.ModelTimeoutError):
        return ""
    # The SDKs say only "Connection error"; the first cause tells DNS from TLS from a closed port.
    causes = _causes(error) if isinstance(error, raised.ModelConnectionError) else [error]
    return next(filter(None, map(str, reversed(list(causes)))), "")
