"""Claude at Google Vertex AI."""

from anthropic import AsyncAnthropicVertex
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from playfilo.llm.wire.anthropic import AnthropicClient
from playfilo.llm.wire.clouds.google_account import GoogleAccount
from playfilo.llm.wire.http import PLACEHOLDER_KEY


class VertexClaudeClient(AnthropicClient):
    def open(self) -> AnthropicModel:
        self._account = account = GoogleAccount(self.target)
        sdk = AsyncAnthropicVertex(
            region=account.location,
            project_id=account.project,
            access_token=PLACEHOLDER_KEY,
            base_url=f"{self.target.base_url.removesuffix('/v1')}/v1",
            http_client=self.http,
            max_retries=0,
        )
        return AnthropicModel(self.target.id, provider=AnthropicProvider(anthropic_client=sdk), profile=self.profile())

    async def credentials(self) -> dict[str, str]:
        return await self._account.headers()


CLIENT = VertexClaudeClient
