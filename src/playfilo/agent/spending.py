"""What a run has paid for."""

from dataclasses import dataclass, replace

from playfilo.history.messages import Usage, total_usage


@dataclass(frozen=True)
class Spending:
    known: Usage | None = None
    lacks_tokens: bool = False
    lacks_cost: bool = False

    def plus(self, usage: Usage | None) -> "Spending":
        """With one more request. `None` is a reply that did not say what it used."""
        return Spending(
            total_usage([self.known, usage]),
            self.lacks_tokens or not usage,
            self.lacks_cost or not (usage and usage.cost),
        )

    @property
    def known_cost(self) -> float:
        return self.known.cost.total if self.known and self.known.cost else 0

    @property
    def total(self) -> Usage | None:
        """A sum with an unknown part is unknown."""
        if self.lacks_tokens or not self.known:
            return None
        return replace(self.known, cost=None) if self.lacks_cost else self.known
