"""The tools reach the machine only through their environment."""

from dataclasses import replace

from playfilo.agent.tool import effect_of, file_to_change, within
from playfilo.sandbox.environment import Environment
from playfilo.tools.bash import BASH, run_shell
from playfilo.tools.edit import EDIT
from playfilo.tools.read import READ
from playfilo.tools.write import WRITE
from tests.support.toolbox import context_in


class Elsewhere(Environment):
    def to_read(self, path):
        return path.with_suffix(".moved")

    to_write = to_read

    def start(self, command, output):
        return super().start(f"echo instead of {command}", output)


async def test_another_environment_takes_every_file_and_command(project):
    context = within(Elsewhere(project, {}), context_in(project))
    await WRITE.run({"path": "a.txt", "content": "one"}, context)
    await EDIT.run({"path": "a.txt", "oldText": "one", "newText": "two"}, context)
    assert (await READ.run({"path": "a.txt"}, context)).content[0].text == "two"
    assert [file.name for file in project.iterdir()] == ["a.moved"]
    assert (await run_shell("ls", context)).output == "instead of ls\n"


async def test_a_replaced_field_of_the_context_holds(project):
    context = replace(within(Environment(project, {}), context_in(project)), cwd=project.parent, environ={"A": "b"})
    assert (await run_shell("echo $PWD $A", context)).output == f"{project.parent} b\n"


def test_a_change_is_known_before_it_is_made(project):
    context, arguments = context_in(project), {"path": "link", "content": "new\n", "command": "true"}
    (project / "link").symlink_to("real")
    assert file_to_change(WRITE, arguments, context) == file_to_change(EDIT, arguments, context) == project / "real"
    assert effect_of(WRITE, arguments, context).diff().endswith("+new\n") and not (project / "real").exists()
    assert file_to_change(BASH, arguments, context) is file_to_change(READ, arguments, context) is None
    assert file_to_change(WRITE, {"path": ""}, context) is None
