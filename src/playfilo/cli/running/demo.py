"""`demo`: the real loop, tools and store, with a scripted model."""

import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import click

from playfilo.api.opening import open_agent
from playfilo.cli.output import show, tell
from playfilo.cli.running.demo_script import FILES, SECOND_TASK, TASK, script, second_script
from playfilo.cli.running.printing import print_answer, run_until_signalled
from playfilo.cli.running.progress import Progress
from playfilo.errors import UsageError
from playfilo.llm.scripted import ScriptedModel
from playfilo.memory.life import life

_NEXT = """
That model was scripted. To use a real one, set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, then:

  playfilo                        the terminal app
  playfilo -p "fix the tests"     one task, to its end
  playfilo --model ollama/qwen3   a local model, with no key"""


@click.command("demo")
@click.option("--keep", type=click.Path(path_type=Path), metavar="FOLDER", help="Work in this new folder, and keep it.")
def demo_command(keep: Path | None) -> None:
    """Watch a scripted model fix a bug, jump back from a dead end, and try two ways at once. It needs no key."""
    if keep and keep.exists() and any(keep.iterdir()):
        raise UsageError(f"{keep} is not empty. Name a new folder.")
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory(prefix="playfilo-demo-") as folder:
        run_until_signalled(_play(Path(folder).resolve()))
    if keep:
        show(f"\nTo look around: cd {keep / 'project'} && PLAYFILO_HOME=../home playfilo web")
    show(_NEXT)


async def _play(folder: Path) -> None:
    (project := folder / "project").mkdir(parents=True)
    (programs := folder / "bin").mkdir()
    (programs / "python").symlink_to(sys.executable)
    for name, text in FILES.items():
        (project / name).write_text(text, "utf-8")
    environ = {"HOME": str(programs), "PATH": f"{programs}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}
    has_git = bool(shutil.which("git"))
    model = ScriptedModel(
        [*script(restore_files=has_git), *second_script()], seconds_per_word=0.06 if sys.stderr.isatty() else 0
    )

    tell("This model is scripted. The loop, the tools and the store are real, in a scratch folder.\n", dim=True)
    tell(f"> {TASK}\n", bold=True)
    async with open_agent(
        model, cwd=project, home=folder / "home", environ=environ, discover=False, on_event=Progress(verbose=True)
    ) as agent:
        await print_answer(agent, TASK, (), resumable=False)
        if has_git:
            tell(f"\n> {SECOND_TASK}\n", bold=True)
            await print_answer(agent, SECOND_TASK, (), resumable=False)
        show("\nThe dead end has left the model's context, but not the graph:\n")
        show(life(agent._runtime.view(), ancestors=30, width=shutil.get_terminal_size((110, 0)).columns - 1).text)
