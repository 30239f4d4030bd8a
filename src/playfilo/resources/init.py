"""The prompt that `/init` stands for. Its first line becomes the session's title."""

_INIT = """\
Write or improve this project's AGENTS.md, the instructions that a coding agent reads at the start of each session.

First look: the README, the build and CI files, the layout, a few typical source files and tests, and any instructions \
that are there (AGENTS.md, CLAUDE.md, .cursor/rules, .github/copilot-instructions.md).

Then put in only what an agent cannot quickly see for itself:
- The commands to build, lint and test, and to run a single test. Give only those that you found or ran.
- How the main parts fit together, and where a change of each usual kind goes.
- The conventions that differ from the language's defaults, and the traps.

Leave out general advice and lists of files, invent nothing, and stay under about 60 lines. If AGENTS.md exists, keep \
what is still true and change little. If there is only a CLAUDE.md, improve that file instead, since an AGENTS.md \
beside it would be read in its place. End by saying what you changed, and that /reload or a new start takes it in."""


def init_prompt(wishes: str) -> str:
    return f"{_INIT}\n\n{wishes}" if wishes else _INIT
