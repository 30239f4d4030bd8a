"""Amazon Bedrock's Converse API. Its SDK has an HTTP client of its own. A signature is stored as it came."""

from collections.abc import Sequence
from typing import Any

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pydantic_ai import messages as ai
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.settings import ModelSettings

from playfilo.history.messages import Thinking
from playfilo.llm.model import ModelError, Request
from playfilo.llm.providers import aws_region
from playfilo.llm.wire.client import Client
from playfilo.llm.wire.http import CONNECT_TIMEOUT
from playfilo.llm.wire.parts import ReplyPart, decode_signed, encode_signed
from playfilo.text import one_line, printable

_REDACTED = "redacted_content"
_SESSION_VARIABLES = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "profile_name": "AWS_PROFILE",
}


class BedrockClient(Client):
    flags_failed_results = True

    def open(self) -> BedrockConverseModel:
        try:
            sdk = self._sdk()
        except (BotoCoreError, ClientError, ValueError) as error:
            raise ModelError(f"{self.target.name}: {printable(one_line(str(error), 300))}") from None
        return BedrockConverseModel(
            self.target.id, provider=BedrockProvider(bedrock_client=sdk), profile=self.profile()
        )

    def settings(self, request: Request) -> ModelSettings:
        key, provider = self.target.key, self.target.provider
        headers = {"Authorization": f"Bearer {key.value}"} if key else {}
        return super().settings(request) | {
            "cache": provider.cache_setting,
            "extra_headers": headers | dict(provider.headers),
        }

    def encode(self, parts: Sequence[ReplyPart]) -> list[ai.ModelResponsePart]:
        returns = dict(self.model.profile).get("bedrock_send_back_thinking_parts")
        return encode_signed(
            [part for part in parts if returns or not isinstance(part, Thinking)], self.model.system, _REDACTED
        )

    def decode(self, parts: Sequence[ai.ModelResponsePart]) -> list[ReplyPart]:
        return decode_signed(parts, _REDACTED)

    def _sdk(self) -> Any:
        target = self.target
        session = boto3.Session(
            **{name: target.environ.get(variable) or None for name, variable in _SESSION_VARIABLES.items()}
        )
        if not (region := aws_region(target.environ) or session.region_name):
            raise ModelError(f"{target.name}: no region is set. Set AWS_REGION, or give your AWS profile one.")
        if not target.key:
            if not (found := session.get_credentials()):
                raise ModelError(
                    f"{target.name}: there are no AWS credentials. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY, or run `playfilo login bedrock` with a Bedrock API key."
                )
            frozen = found.get_frozen_credentials()
            self.secrets.update(filter(None, (frozen.secret_key, frozen.token)))
        config = Config(
            signature_version=UNSIGNED if target.key else "v4",
            connect_timeout=CONNECT_TIMEOUT,
            read_timeout=target.provider.stall_timeout or None,
            retries={"total_max_attempts": 1},
            user_agent="playfilo",
        )
        sdk = session.client("bedrock-runtime", region_name=region, endpoint_url=target.base_url or None, config=config)
        sdk.meta.events.register("after-call.bedrock-runtime", lambda **_: setattr(self, "reached", True))
        return sdk


CLIENT = BedrockClient
