"""Add a tool for the model, and a slash command for the user."""

from playfilo import Agent, ToolContext


def count_words(path: str, context: ToolContext) -> int:
    """Count the words in a text file."""
    return len((context.cwd / path).read_text("utf-8").split())


def setup(agent: Agent) -> None:
    agent.add_tool(count_words, writes=False)
    agent.add_command(
        "tokens", lambda _: f"{agent.stats().context_tokens:,} tokens in the context", "Size of the context"
    )
