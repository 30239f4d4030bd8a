"""Google Cloud's Application Default Credentials."""

import asyncio
from typing import Any

import google.auth
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import Request

from playfilo.llm.model import ModelError
from playfilo.llm.providers import Target, vertex_location
from playfilo.text import one_line, printable

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_WAY_OUT = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."


class GoogleAccount:
    def __init__(self, target: Target) -> None:
        """It blocks."""
        auth: Any = google.auth
        environ, self._name = target.environ, target.name
        try:
            if file := environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
                self._credentials, project = auth.load_credentials_from_file(file, _SCOPES)
            else:
                self._credentials, project = auth.default(_SCOPES)
        except (GoogleAuthError, OSError, ValueError) as error:
            raise self._failure("there are no usable credentials", error) from None
        self.location = vertex_location(environ)
        self.project: str = environ.get("GOOGLE_CLOUD_PROJECT") or project or self._credentials.quota_project_id
        if not self.project:
            raise ModelError(f"{self._name}: the credentials name no project. Set GOOGLE_CLOUD_PROJECT.")

    async def headers(self) -> dict[str, str]:
        """With a token that is good for now."""
        if not self._credentials.valid:
            try:
                await asyncio.to_thread(self._credentials.refresh, Request())
            except TransportError as error:
                raise ModelError(f"{self._name}: no token could be fetched: {_short(error)}", "transient") from None
            except GoogleAuthError as error:
                raise self._failure("the credentials were refused", error) from None
        headers: dict[str, str] = {}
        self._credentials.apply(headers)
        return headers

    def _failure(self, what: str, error: Exception) -> ModelError:
        return ModelError(f"{self._name}: {what}: {_short(error)} {_WAY_OUT}")


def _short(error: Exception) -> str:
    return printable(one_line(str(error.args[0] if error.args else error), 200))
