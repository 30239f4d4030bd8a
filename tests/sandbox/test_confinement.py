"""The real bubblewrap, tried on files and servers that each test sets up."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from playfilo.errors import PlayfiloError
from playfilo.sandbox.confined import OutOfBounds
from playfilo.sandbox.layout import Layout, Mount
from playfilo.sandbox.seatbelt import Seatbelt
from playfilo.tools.bash import BASH
from playfilo.tools.edit import EDIT
from playfilo.tools.read import READ
from playfilo.tools.write import WRITE
from tests.support.needs import need
from tests.support.toolbox import SECRET, call

HINT = "The sandbox may be why"


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def put(path, text="private"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


async def test_a_command_writes_the_project_and_nothing_else(box, project):
    outside = put(project.parent / "outside")
    assert await box.says("echo new > made; cat made ../outside") == "new\nprivate"
    for target in (outside, Path.home() / ".bashrc"):
        assert "outside_sandbox: true" in await box.says(f"echo changed > {target}")
    assert HINT not in await box.says("grep -q absent a") + await box.says("echo 1 test failed; exit 2")
    assert outside.read_text() == "private" and not (Path.home() / ".bashrc").exists()
    assert listing(project) == [".git", "a", "made"]


@pytest.mark.parametrize(
    "name", [".git/hooks/pre-commit", ".git/config", ".mcp.json", ".envrc", ".vscode/x", ".pi/x", ".claude/x"]
)
@pytest.mark.parametrize("exists", [True, False])
async def test_files_that_tools_run_unasked_stay_as_they_are(box, project, name, exists):
    path = project / name
    if exists and name != ".git/config":
        put(path)
    elif not exists:
        shutil.rmtree(project / ".git" / "hooks")
    before, top = path.exists() and path.read_text(), name.partition("/")[0]
    (project / "link").symlink_to(name)
    assert HINT in await box.says(f"mkdir -p $(dirname {name}); echo x >> {name}")
    assert not await box.works(f"mv {top} moved")
    for spelling in (name, "link", f"absent/../{name}"):
        with pytest.raises(OutOfBounds, match="is protected"):
            await box.call(WRITE, path=spelling, content="x")
    assert (path.exists() and path.read_text()) == before
    assert listing(project) == sorted({".git", "a", "link", *[top] * exists})


async def test_what_cannot_be_mounted_on_is_put_back(box, project):
    (project / ".envrc").symlink_to(put(project / "envrc.shared").name)
    assert not await box.works("echo x > envrc.shared")
    said = await box.says("rm .envrc; echo x > .envrc; echo /elsewhere > .git/commondir")
    assert ".envrc" in said and "commondir" in said
    assert (project / ".envrc").read_text() == "private" and not (project / ".git" / "commondir").exists()


async def test_one_session_does_not_take_away_anothers_placeholders(box, box_in, project):
    await box.call(BASH, command="until [ -e go ]; do sleep 0.01; done; echo x > .envrc", background=True)
    assert await box_in(project).works("true")
    with pytest.raises(PlayfiloError, match="cannot be made while a job runs"):
        await call(WRITE, project, path=".envrc", content="allowed by the user")
    (project / "go").touch()
    await (job := box.jobs.get(1)).task
    assert job.info.exit_code == 1 and listing(project) == [".git", "a", "go"]


async def test_secrets_cannot_be_read(box_in, project, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("ORDINARY", "kept")
    user = Path.home()
    hidden = [*map(put, (user / ".ssh/id", user / ".netrc", home / "playfilo.db", home / "output/other.log"))]
    hidden.append(put(project / ".env"))
    skill, own = put(home / "skills/s/SKILL.md", "skill "), put(home / "output/own.log", "own")
    box = box_in(project, hidden=(".env",))
    for number, path in enumerate(hidden):
        (link := project / f"link{number}").symlink_to(path)
        said = await box.says(f"cat {path} {link}", readable=[own])
        assert "private" not in said and HINT in said
        for tool in (READ, EDIT):
            with pytest.raises(OutOfBounds, match="is hidden"):
                await box.call(tool, path=link.name, oldText="private", newText="x")
    assert await box.says(f"cat {skill} {own}", readable=[own]) == "skill own"
    assert (await box.call(READ, path=str(skill))).content[0].text == "skill "
    assert await box.says("echo ${OPENAI_API_KEY-none} $ORDINARY") == "none kept\n"
    with pytest.raises(OutOfBounds):
        await box.call(READ, path="/proc/self/environ")


async def test_the_temporary_folder_is_private_and_the_same_for_all_tools(box, box_in, project):
    name = f"/tmp/{project.parent.name}-{os.getpid()}.txt"
    await box.call(WRITE, path=name, content="mine")
    assert await box.says(f"cat {name}; ln -s {name} link") == "mine"
    assert (await box.call(READ, path="link")).content[0].text == "mine"
    assert not Path(name).exists() and not await box_in(project).works(f"cat {name}")
    with pytest.raises(PlayfiloError, match=f"^{name}x does not exist"):
        await box.call(READ, path=f"{name}x")


async def test_read_only(box, project):
    assert await box.works("cat a && git log && git status && mktemp", read_only=True)
    assert "read-only mode" in await box.says("echo x > a", read_only=True)
    assert not await box.works("git commit --allow-empty -m two", read_only=True)
    with pytest.raises(OutOfBounds):
        await box.call(WRITE, {"read_only": True}, path="a", content="x")
    assert (project / "a").read_text() == "one\n"


async def test_the_machines_servers_and_processes_are_out_of_reach(box, box_in, project, monkeypatch):
    def connecting(family, address):
        return f'{sys.executable} -c "import socket; socket.socket(socket.{family}).connect({address!r})"'

    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(project.parent / "s"))
        local.listen()
        assert HINT in await box.says(connecting("AF_INET", server.getsockname()))
        assert "ConnectionRefusedError" in await box.says(connecting("AF_UNIX", local.getsockname()))
        assert await box_in(project, network=True).works(connecting("AF_INET", server.getsockname()))
    assert not await box.works(f"test -e /proc/{os.getpid()}")
    assert not await box.works(f"echo x > /proc/1/root{project.parent}/outside")


async def test_a_setting_adds_a_writable_folder(box_in, project):
    (Path.home() / "cache").mkdir()
    assert await box_in(project, writable=("~/cache", "~/absent")).works("echo x > ~/cache/f")
    assert (Path.home() / "cache" / "f").exists()
    with pytest.raises(PlayfiloError, match="from / or ~"):
        box_in(project, writable=("build",))


@pytest.mark.parametrize("where", ["project", "project/sub", "linked"])
async def test_git_just_works(box_in, repository, where):
    subprocess.run(["git", "worktree", "add", "-q", "../linked"], check=True)
    (repository / "sub").mkdir()
    box = box_in(repository.parent / where)
    work = "echo b > b; git add -A; git commit -qm two; git switch -qc new; touch c; git stash -qu"
    said = await box.says(
        f"set -e; {work}; git clean -fd; git gc -q; git status --short; git show --name-only --format=%s"
    )
    assert said == f"two\n\n{'sub/' * where.endswith('sub')}b\n"
    assert not await box.works("git config core.fsmonitor x")
    assert not await box.works(f"echo x > {repository.parent}/linked/.git")
    assert not await box.works(f"echo x > {repository}/.git/worktrees/linked/commondir")


async def test_a_repository_is_made_outside_and_then_usable_inside(box_in, project):
    box = box_in(project)
    assert HINT in await box.says("git init") and listing(project) == []
    subprocess.run(["git", "init", "-q"], check=True)
    assert await box.works("git -c user.name=T -c user.email=t@example.invalid commit --allow-empty -m one")


async def test_pytest_and_npm_just_work(box, project):
    need(shutil.which("npm"), "npm")
    put(project / "test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'f').touch()\n")
    put(project / "package.json", '{"scripts": {"test": "echo tested"}}')
    said = await box.says(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q && npm test")
    assert "1 passed" in said and said.endswith("\ntested\n")


async def test_a_server_is_reached_by_later_commands_and_ends_with_the_sandbox(box, project):
    need(shutil.which("curl"), "curl")
    await box.says(f"{sys.executable} -um http.server -b 127.0.0.1 0 > /tmp/log 2>&1 & echo $! > /tmp/pid")
    wait = "until address=$(grep -o 'http://[0-9.:]*' /tmp/log); do kill -0 $(cat /tmp/pid) || exit; sleep 0.02; done"
    assert await box.says(f"{wait}; curl -s $address/a && kill -0 $(cat /tmp/pid)") == "one\n"
    assert [command for _, command in box.jobs.left_running() if "http.server" in command]
    box.sandbox.close()
    assert not box.jobs.left_running() and listing(project) == [".git", "a"]


async def test_a_timeout_ends_the_commands_processes_and_no_others(box):
    await box.says("sleep 301 > /dev/null 2>&1 &")
    assert "Stopped after" in (await box.call(BASH, command="sleep 302 & sleep 303", timeout=0.3)).content[0].text
    assert [command for _, command in box.jobs.left_running()] == ["sleep 301"]


async def test_a_private_copy_is_shown_at_the_projects_path(box_in, repository):
    library, copy = put(repository / ".venv" / "library"), put(repository.parent / "copy" / "a", "copied").parent
    borrowed = [Mount(repository / name, "read") for name in (".venv", ".git")]
    box = box_in(repository, mounts=[Mount(repository, "write", copy), *borrowed])
    await box.call(EDIT, path=str(repository / "a"), oldText="copied", newText="edited ")
    assert await box.says(f"cat {repository}/a .venv/library; touch new") == "edited private"
    assert not await box.works("echo x > .venv/library") and not await box.works("git commit -am two")
    assert not await box.works("echo x > .envrc")
    assert (library.read_text(), (repository / "a").read_text()) == ("private", "one\n")
    assert (copy / "new").exists() and listing(repository) == [".git", ".venv", "a"]


async def test_why_there_is_no_sandbox(box_in, project, monkeypatch):
    assert "Start in a project's folder" in box_in(Path.home()).sandbox.problem
    programs = project.parent / "bin"
    for folder in (programs, project):
        put(folder / "bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    assert "bwrap: No permissions" in box_in(project).sandbox.problem
    monkeypatch.setenv("PATH", str(project))
    assert "Install bubblewrap" in box_in(project).sandbox.problem


def test_on_macos_a_path_is_a_parameter_and_the_deeper_rule_comes_later():
    project = Path('/p") (allow default')
    layout = Layout().plus([Mount(project / ".git" / "config", "read"), Mount(project, "write")])
    _, _, profile, *parameters, _ = Seatbelt(network=False).prefix(layout, project)
    assert parameters == ["-DP0=/", f"-DP1={project}", f"-DP2={project}/.git", f"-DP3={project}/.git/config"]
    assert "allow default" not in profile and profile.count("(") == profile.count(")")
    assert profile.index('(deny file-write* (subpath (param "P3")))') > profile.index('(param "P2")')


async def test_a_kill_leaves_no_process_or_private_folder_and_the_next_command_clears_up(box_in, project):
    (temporary := project.parent / "temporary").mkdir()
    script = (
        "import os, pathlib\n"
        "from playfilo.redaction import Redactor\n"
        "from playfilo.sandbox.sandbox import Environment, PermissionSettings, Sandbox\n"
        "base = Environment(pathlib.Path.cwd(), os.environ)\n"
        "sandbox = Sandbox(base, pathlib.Path.home() / '.playfilo', PermissionSettings(), Redactor())\n"
        "sandbox.confined().start('setsid sleep 300 &', 1).wait()\n"
        "os.kill(os.getpid(), 9)"
    )
    # The output ends only once `sleep` has.
    killed = subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, "TMPDIR": str(temporary)}, capture_output=True, timeout=60
    )
    assert (killed.returncode, killed.stdout, listing(temporary)) == (-9, b"", [])
    assert ".envrc" in listing(project)
    assert await box_in(project).works("true") and listing(project) == []


async def test_files_move_into_and_out_of_the_working_folder_which_itself_stays(box_in, repository):
    (folder := repository / "packages" / "app").mkdir(parents=True)
    box = box_in(folder)
    assert await box.works("git mv ../../a a && git mv a ../b")
    for name in ("packages", "packages/app", ".git"):
        assert not await box.works(f"cd ../.. && mv {name} {name}.old")
    assert listing(repository) == [".git", "packages"] and listing(folder.parent) == ["app", "b"]


async def test_a_git_command_that_succeeds_without_its_setting_gets_the_hint(box):
    assert HINT in await box.says("git branch old && git checkout -b new --track old")
