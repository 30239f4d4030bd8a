"""The models that one agent has used."""

from playfilo.config import Config
from playfilo.llm.connect import connect
from playfilo.llm.model import Model


class Models:
    """A base URL holds for the provider, and a window for the model, that it was first used with."""

    def __init__(self, config: Config, base_url: str | None, context_window: int | None) -> None:
        self._config = config
        self._base_url = base_url
        self._context_window = context_window
        self._by_name: dict[str, Model] = {}

    def add(self, model: Model) -> Model:
        return self._by_name.setdefault(model.info.name, model)

    def connect(self, name: str | None) -> Model:
        if name in self._by_name:
            return self._by_name[name]
        if not (first := next(iter(self._by_name.values()), None)):
            return self.add(connect(name, self._config, base_url=self._base_url, context_window=self._context_window))
        same_provider = (name or "").lower().startswith(f"{first.info.provider}/")
        return self.add(connect(name, self._config, base_url=self._base_url if same_provider else None))

    async def close(self) -> None:
        for model in self._by_name.values():
            await model.close()
