"""Gemini at Google Vertex AI."""

from google import genai
from google.oauth2.credentials import Credentials
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from playfilo.llm.wire.clouds.google_account import GoogleAccount
from playfilo.llm.wire.gemini import GeminiClient
from playfilo.llm.wire.http import PLACEHOLDER_KEY


class VertexGeminiClient(GeminiClient):
    def open(self) -> GoogleModel:
        self._account = account = GoogleAccount(self.target)
        sdk = genai.Client(
            vertexai=True,
            project=account.project,
            location=account.location,
            credentials=Credentials(PLACEHOLDER_KEY),  # type: ignore[no-untyped-call]
            http_options=self.http_options("v1beta1"),
        )
        return GoogleModel(self.target.id, provider=GoogleCloudProvider(client=sdk), profile=self.profile())

    async def credentials(self) -> dict[str, str]:
        return await self._account.headers()


CLIENT = VertexGeminiClient
