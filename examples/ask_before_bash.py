"""Ask before each shell command. Try it with `playfilo -e ask_before_bash.py`."""

from playfilo import Agent, Block, hooks


def setup(agent: Agent) -> None:
    async def gate(call: hooks.BeforeTool) -> Block | None:
        if call.name != "bash":
            return None
        # With nobody to ask, the answer is None, and the command does not run.
        answer = await agent.ask(f"Run this? {call.arguments['command']}", ["yes", "no"])
        return None if answer == "yes" else Block("the user did not allow this command")

    agent.on("tool_call", gate)
