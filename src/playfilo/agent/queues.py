"""Messages that wait for a running agent."""

from collections.abc import Callable
from dataclasses import dataclass, field

from playfilo.agent.events import Event, QueueChanged
from playfilo.history.messages import UserMessage


@dataclass
class Queues:
    emit: Callable[[Event], None]
    steering: list[UserMessage] = field(default_factory=list)
    follow_ups: list[UserMessage] = field(default_factory=list)
    all_steering_at_once: bool = True
    all_follow_ups_at_once: bool = False
    _left_over: list[UserMessage] = field(default_factory=list)

    def put(self, queue: list[UserMessage], message: UserMessage) -> None:
        queue.append(message)
        self._announce()

    def run_ended(self) -> None:
        self._left_over = list(self.steering)

    def around(self, prompt: UserMessage) -> list[UserMessage]:
        """A new prompt among the waiting steering: after what a failed run left over, which it may well correct."""
        taken = self.take_steering()
        older = sum(any(message is left for left in self._left_over) for message in taken)
        return [*taken[:older], prompt, *taken[older:]]

    def take_steering(self) -> list[UserMessage]:
        return self._take(self.steering, self.all_steering_at_once)

    def take_next(self) -> list[UserMessage]:
        """For when the run would stop."""
        return self.take_steering() or self._take(self.follow_ups, self.all_follow_ups_at_once)

    def take_all(self) -> list[UserMessage]:
        return self._take(self.steering, True) + self._take(self.follow_ups, True)

    def _take(self, queue: list[UserMessage], everything: bool) -> list[UserMessage]:
        taken = queue[: None if everything else 1]
        if taken:
            del queue[: len(taken)]
            self._announce()
        return taken

    def _announce(self) -> None:
        self.emit(QueueChanged(tuple(self.steering), tuple(self.follow_ups)))
