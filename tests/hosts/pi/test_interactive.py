"""Pi's own terminal app, on a pseudo-terminal."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress

from tests.hosts.pi.driving import PATIENCE, all_nodes, check_recorded, jump_to, node_saying, query, said, until
from tests.support.fake_server import call

# What picking an entry in /tree does, without depending on how each release draws the tree.
BACK = 'module.exports = (pi) => pi.registerCommand("back", { handler: (id, ctx) => ctx.navigateTree(id) });'


@contextmanager
def terminal(pi):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    streams, printed = dict.fromkeys(("stdin", "stdout", "stderr"), theirs), bytearray()

    def read():
        with suppress(OSError):
            while data := os.read(ours, 65536):
                printed.extend(data)

    with subprocess.Popen(
        pi.command(), env=pi.environ | {"TERM": "xterm"}, start_new_session=True, **streams
    ) as process:
        os.close(theirs)
        threading.Thread(target=read, daemon=True).start()
        try:
            yield (lambda keys: os.write(ours, keys.encode())), printed
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
            os.close(ours)


def test_a_jump_is_shown_an_abort_stops_one_and_a_rewind_is_kept(pi, server, project):
    (pi.extension.parent / "back.js").write_text(BACK)
    blocking = call("bash", command="touch started; sleep 60")
    server.script(
        "First answer.", jump_to("Hello.", "A note."), "Second answer.", jump_to("Second answer.", "Never.", blocking)
    )
    with terminal(pi) as (press, printed):

        def say(text, answer):
            press(f"{text}\r")
            node = node_saying(answer)
            until(lambda: answer.encode() in printed)
            return node

        until(all_nodes)
        first = say("Hello.", "First answer.")
        second = say("Jump.", "Second answer.")
        assert said(server.requests[-1]) == ["Hello.", "note: A note."]
        until(lambda: b"Playfilo: Jumped to [" in printed)

        press("Again.\r")
        until((project / "started").exists)
        until(lambda: f"Jumping to [{second.id[:12]}]".encode() in printed)
        press("\x1b")
        until(lambda: len(query("SELECT 1 FROM pf_snapshots WHERE moment = 'after tools'")) == 1)
        until(lambda: all_nodes()[-1].kind == "assistant")

        press(f"/back {first.entry_id}\r")
        until(lambda: query("SELECT 1 FROM action_log WHERE action_type = 'REWIND'"))
        assert all_nodes()[-1].parent_id == first.id
        server.script("Third answer.")
        say("From before the jump.", "Third answer.")
        assert said(server.requests[-1]) == ["Hello.", "First answer.", "From before the jump."]
        press("/quit\r")
    assert query("SELECT action_type FROM action_log ORDER BY id") == [("INCARNATE",), ("REWIND",)]
    check_recorded(pi.file)
