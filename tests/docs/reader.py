"""Someone who does what a page says, in a real shell and terminal, and compares what happens with the page.

| Block | What the reader does |
|---|---|
| `console` | Types each line after `$ `, or as Bob, in a home of his own, after `bob$ `. `⏎` ends a typed answer |
| `text app` | Types each line after `> ` into the terminal app, which a bare `playfilo` or `playfilo -c` has opened |
| `python` | Runs it. A `text output` block after it is what it prints |
| `text sent` | Finds it in the last request to the model |
| Any with a file's name after its language | Saves it |
"""

import ast
import asyncio
import io
import os
import re
import sys
import time
from contextlib import chdir, redirect_stdout
from inspect import iscoroutine
from pathlib import Path
from unittest.mock import patch

from tests.docs.comparing import Comparer
from tests.docs.pages import blocks
from tests.docs.scenes import settle_in
from tests.support import needs, processes
from tests.support.terminal import ENTER, ESC, Terminal, ctrl

WIDTH = 110
_TYPED = {"console": r"^(\w*\$ )((?:.*\\\n)*.*)\n", "app": r"^(> )(.*)\n"}
_OPENS_THE_APP = ("playfilo", "playfilo -c")
_ANSWER = " ⏎"


class Reader:
    def __init__(self, root, server, *, patience):
        self.faults = []
        self._root, self._server, self._patience = root, server, patience
        self._comparer = Comparer()
        self._environments = {}
        self._app = None
        self._code, self._last_command = 0, ""
        self._printed = ""
        self._bin = _write_launcher(root / "bin")

    def follow(self, text):
        """Returns the page as it would be with today's output."""
        lines, shift = text.splitlines(keepends=True), 0
        try:
            for block in blocks(text):
                if (new := self._follow(block)) not in (None, block.text):
                    old, new = block.text.splitlines(), new.splitlines(keepends=True)
                    lines[block.line + shift : block.line + shift + len(old)] = new
                    shift += len(new) - len(old)
            self._leave_app()
            self._check_code()
        finally:
            if self._app:
                self._app.close()
        return "".join(lines)

    def environment(self, name="ann"):
        if name not in self._environments:
            (home := self._root / name).mkdir()
            path = os.pathsep.join([str(self._bin), str(Path(sys.executable).parent), os.environ["PATH"]])
            own = {"HOME": str(home), "PWD": str(home), "PATH": path, "GIT_PAGER": "cat"}
            self._environments[name] = {**os.environ, **own, **settle_in(self._server, name, home)}
        return self._environments[name]

    def _follow(self, block):
        if typed := _TYPED.get(block.role or block.language):
            before, *parts = re.split(typed, block.text, flags=re.MULTILINE)
            assert not before, f"the block at line {block.line} does not start with something to type"
            steps = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
            return "".join(f"{prompt}{line}\n{self._type(prompt, line, shown)}" for prompt, line, shown in steps)
        if block.role == "output":
            return self._compared(f"the program above line {block.line}", block.text, self._printed)
        if block.role == "sent":
            sent = "\n".join(message.sent for message in self._server.requests[-1].messages)
            shown = self._compared(f"the request at line {block.line}", f"…\n{block.text}…\n", sent)
            return shown.removeprefix("…\n").removesuffix("…\n")
        if block.role:
            Path(self.environment()["PWD"], block.role).write_text(block.text)
        elif block.language == "python":
            self._printed = self._run_python(self._comparer.with_real_ids(block.text))
        return None

    def _type(self, prompt, line, shown):
        real = self._comparer.with_real_ids(line).replace("/home/", f"{self._root}/")
        if "sandbox" in line + shown:
            needs.bubblewrap()
        if prompt == "> ":
            return self._compared(line, shown, self._submit(real, shown))
        self._leave_app()
        environment = self.environment(prompt.removesuffix("$ ") or "ann")
        if line != "echo $?":
            self._check_code()
        if line in _OPENS_THE_APP:
            self._open_app(line.split()[1:], environment)
            return shown
        return self._compared(line, shown, self._run_shell(real, shown, environment))

    def _compared(self, what, shown, printed):
        if self._comparer.accepts(shown, printed := self._as_at_home(printed)):
            return shown
        self._comparer.learn_from_lines(shown, printed)
        printed = self._comparer.with_shown_ids(printed).strip("\n")
        self.faults.append(f"{what}\n--- the page shows\n{shown}--- it printed\n{printed}\n")
        return f"{printed}\n" * bool(printed) + "\n" * shown.endswith("\n\n")

    def _as_at_home(self, text):
        return text.replace(str(self._root), "/home")

    def _check_code(self):
        """A command that fails must be followed by `echo $?`, so that the page says so."""
        if self._code:
            self.faults.append(f"{self._last_command}\n--- it exited with {self._code}\n")
        self._code = 0

    def _run_shell(self, command, shown, environment):
        saved = self._root / "environment"
        script = f"stty cols {WIDTH}; (exit {self._code}); {command}\ncode=$?; env -0 > {saved}; exit $code"
        with chdir(environment["PWD"]), _forks_within_reach():  # The emulator is wider, so that no line wraps.
            terminal = Terminal(["bash", "-c", script], columns=400, rows=8, env=environment)
        try:
            lines = shown.splitlines()
            answers = [(lines[index - 1], line) for index, line in enumerate(lines) if line.endswith(_ANSWER)]
            for asked, (question, answer) in enumerate(answers):
                terminal.until(lambda question=question, asked=asked: terminal.text.count(question) > asked)
                terminal.press(answer.removesuffix(_ANSWER), ENTER)
            terminal.until(lambda: terminal.process.poll() is not None)
            terminal._read(0)
            printed = terminal.text
        finally:
            terminal.close()
        self._code, self._last_command = terminal.process.returncode, command
        environment.update(each.split("=", 1) for each in saved.read_text().split("\0") if each)
        for _, answer in answers:
            printed = printed.replace(f"\n{answer.removesuffix(_ANSWER)}\n", f"\n{answer}\n", 1)
        return printed

    def _run_python(self, source):
        """In this process, which has already imported the provider's library."""
        environment = self.environment()
        code = compile(source, "<example>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        with patch.dict(os.environ, environment), chdir(environment["PWD"]), redirect_stdout(io.StringIO()) as printed:
            if iscoroutine(result := eval(code, {"__name__": "__main__"})):
                asyncio.run(result)
        return printed.getvalue()

    def _open_app(self, arguments, environment):
        needs.bubblewrap()  # Without it, the app would ask before each step.
        with chdir(environment["PWD"]):
            self._app = Terminal([*processes.COMMAND, *arguments], columns=WIDTH, rows=50, env=environment)
        self._app.sees("% of")

    def _submit(self, line, shown):
        """The app has no sign that a command is done, so this waits for the page's output or for a long silence."""
        app, start = self._app, len(self._transcript())
        quiet_since, seen = time.monotonic(), app.text

        def printed():
            return self._as_at_home("\n".join(self._transcript()[start:]).strip("\n").removeprefix(f"> {line}"))

        def is_done():
            nonlocal quiet_since, seen
            if seen != app.text:
                quiet_since, seen = time.monotonic(), app.text
            is_silent = time.monotonic() - quiet_since > self._patience
            return is_silent or ("esc to stop" not in app.text and shown and self._comparer.accepts(shown, printed()))

        app.press(ctrl("u"), line, ENTER)
        app.until(is_done)
        return printed()

    def _transcript(self):
        """The lines above the editor, or above a question's choices."""
        lines = self._app.text.split("\n")
        rules = [index for index, line in enumerate(lines) if line.startswith("──")]
        return "\n".join(lines[: rules[-2] if rules[1:] else None]).rstrip().split("\n")

    def _leave_app(self):
        if self._app:
            if "esc cancel" in self._app.text:  # A question is open.
                self._app.press(ESC)
                self._app.until(lambda: "esc cancel" not in self._app.text and "esc to stop" not in self._app.text)
            self._app.press(ctrl("u"), ctrl("d"))
            self._app.ends()
            self._app.close()
            self._app = None


def _forks_within_reach():
    """A shell must inherit the fork server's socket, for `launcher.py` to use."""
    options = {"pass_fds": [processes._fork_server().fileno()]}
    return patch("tests.support.terminal.start", lambda *words, **more: processes.start(*words, **more, **options))


def _write_launcher(folder):
    folder.mkdir()
    module = f"import sys; sys.path.insert(0, {str(needs.ROOT)!r}); import tests.docs.launcher"
    command = f'exec "{sys.executable}" -IS -c "{module}" {processes._fork_server().fileno()} "$@"'
    (folder / "playfilo").write_text(f"#!/bin/sh\n{command}\n")
    (folder / "playfilo").chmod(0o755)
    return folder
