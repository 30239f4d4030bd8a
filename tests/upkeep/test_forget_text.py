import asyncio
import json
import os
import pty
import subprocess

import click
import pytest

from playfilo.config import load_config
from playfilo.errors import PlayfiloError
from playfilo.formats.read import read_source
from playfilo.memory.search import search
from playfilo.memory.view import shell_view
from playfilo.store import sessions
from playfilo.store.opening import open_store
from playfilo.text import MASK
from playfilo.transfer.ingest import ingest
from playfilo.tui.history import save_prompt
from playfilo.upkeep import forget_text
from tests.support.fake_server import ANTHROPIC, Reply, call
from tests.support.graphs import jump, lines_of, original_home, pi_file, reply, result, sql, user
from tests.support.running import COMMAND, agent_on, playfilo
from tests.support.whole import problems

SECRET = "zq7xw4kvjp9mhtr2bd8ycn5gfs3la6ue"
START = SECRET[:10]
FORGET = ("forget", "--text", "--yes")


def imported(store, folder, entries, session_id="from-pi"):
    file = pi_file(folder / f"{session_id}.jsonl", entries, session_id)
    ingest(store, read_source(file, print))
    return file


def stored_lines(store, session_id="from-pi"):
    return [record.line for record in sessions.records(store, session_id)]


async def leak(server, project):
    """A session that gets the secret into every place that we keep. Returns its id and its first node."""
    (project / ".env").write_text(f"KEY={SECRET}\n")
    flood = call("bash", command="cat .env; seq 3000; cat .env")
    server.script(Reply(thinking=f"I see {SECRET}", calls=[flood, call("write", path="a.txt", content="1")]), "Done.")
    async with agent_on(server, ANTHROPIC, append_system_prompt=f"Never say {SECRET}") as agent:
        await agent.prompt(f"{'x' * 80} {SECRET} is the key")  # The title ends in the middle of it.
        first = next(node.id for node in agent._runtime.session.path if node.kind == "user")
        server.script(Reply(calls=[call("recall", hash=first, budget=95)]), jump(first, f"it is {SECRET}"), "Back.")
        await agent.prompt("look back")
        save_prompt(agent, f"use {SECRET}")
        return agent.session_id, first


def test_no_byte_remains_and_the_session_goes_on(store, home, project, server, run, traces):
    session_id, first = asyncio.run(leak(server, project))
    file = next(home.glob("sessions/*/*.jsonl"))
    file.with_name(f"{file.name}.1.bak").write_text(f'{{"text": "cut off at {SECRET[:20]}')
    run("fsck", "--repair")
    ids, size = store.query("SELECT id FROM nodes ORDER BY id"), len(traces(START))

    said = run(*FORGET, stdin=SECRET + "\n")

    assert size >= 7 and traces(START) == [] and traces(SECRET[-10:]) == []
    assert START not in said and "provider" in said and "1 backup" in said
    assert store.query("SELECT id FROM nodes ORDER BY id") == ids
    assert problems() == [] and search(shell_view(store, str(project)), SECRET, scope="all") == []
    assert lines_of(file)[1:] == stored_lines(store, session_id)
    assert sessions.get(store, session_id).file_size == file.stat().st_size

    async def go_on():
        again = call("bash", command="echo 2 >> .env; cat .env; seq 3000")
        server.script(Reply(calls=[again]), "Seen.")
        async with agent_on(server, ANTHROPIC, session=session_id) as agent:
            await agent.prompt(f"is it still {SECRET}?")
            await agent.rewind(first, files=True)

    asyncio.run(go_on())
    assert START not in json.dumps(server.requests[-1].body) and f"is it still {MASK}?" in server.requests[-1].text
    assert (project / ".env").read_text() == f"KEY={SECRET}\n2\n" and not (project / "a.txt").exists()
    assert traces(START) == [] and problems() == []


def test_an_open_session_heeds_it(home, project, server, run, traces, tmp_path):
    async def talk():
        server.script("Noted.", "Yes.")
        async with agent_on(server, session=tmp_path / "mine.jsonl") as agent:
            await agent.prompt(f"the key is {SECRET}")
            run(*FORGET, stdin=SECRET)
            assert SECRET not in (tmp_path / "mine.jsonl").read_text()
            await agent.prompt(f"was it {SECRET}?")

    asyncio.run(talk())
    assert server.requests[-1].text == f"the key is {MASK}\nNoted.\nwas it {MASK}?"
    assert (tmp_path / "mine.jsonl").read_text().count(MASK) == 2 and not list(tmp_path.glob("*.bak"))
    assert traces(START) == [] and problems() == []


def test_a_new_import_does_not_bring_it_back(store, tmp_path, run, traces):
    entries = [
        user(f"{'x' * 80} {SECRET}"),
        {"type": "session_info", "name": SECRET},
        {"type": "label", "targetId": "e0", "label": f"has {SECRET}"},
        reply("ok") | {"extra": {SECRET: [SECRET]}},
    ]
    source = imported(store, tmp_path, entries)
    before = source.read_bytes()
    assert f"still in {source}" in run(*FORGET, stdin=SECRET)
    assert source.read_bytes() == before and traces(START) == []
    imported(store, tmp_path, [*entries, user(f"again{SECRET}!")])
    imported(store, tmp_path, [user(f"{'y' * 80} {SECRET}"), *entries[1:]], "another")
    assert stored_lines(store)[-1]["message"]["content"][0]["text"] == f"again{MASK}!"
    assert list(sessions.labels(store, "another").values()) == [f"has {MASK}"]
    assert traces(START) == [] and problems() == []


@pytest.mark.parametrize(
    "secret", ['qz"x\\jv/kw 7%_é😀', "4111111111111111", "-----BEGIN KEY-----\nqzxjvkw7AAAA\nqzxjvkw8BBBB\n=="]
)
def test_every_spelling_is_masked_now_and_later(home, tmp_path, run, secret):
    spellings = [secret, json.dumps(secret), json.dumps(json.dumps(secret, ensure_ascii=False))]
    spellings += [secret.replace("\n", "\r\n"), secret.replace("\n", "\n+"), int(secret) if secret.isdigit() else ""]
    entries = [user(secret), result("c", json.dumps({"key": secret})) | {"details": spellings}]
    with open_store(load_config(), create=True) as store:
        imported(store, tmp_path, entries)
        run(*FORGET, stdin="\ufeff" + secret.replace("\n", "\r\n") + "\r\n")
        imported(store, tmp_path, [reply(f"later {secret}") | {"details": [1, *spellings]}], "later")
        text = json.dumps([stored_lines(store), stored_lines(store, "later")])
        assert "qz" not in text and "4111" not in text
        assert json.loads(stored_lines(store)[1]["message"]["content"][0]["text"]) == {"key": MASK}
    assert problems() == []


def test_fsck_still_guards_a_masked_blob_and_repair_keeps_it_masked(store, tmp_path, run, traces):
    imported(store, tmp_path, [user(f"send {SECRET} to Ann"), reply("sent")])
    run(*FORGET, stdin=SECRET)
    store.query("UPDATE blobs SET content = REPLACE(content, 'Ann', 'Eve')")
    assert "does not match its hash" in run("fsck", code=1)
    run("fsck", "--repair")
    assert stored_lines(store)[0]["message"]["content"][0]["text"] == f"send {MASK} to Ann"
    assert traces(START) == []


def test_masking_does_not_make_a_damaged_blob_pass(store, tmp_path, run):
    imported(store, tmp_path, [user(f"send {SECRET} to Ann")])
    store.query("UPDATE blobs SET content = REPLACE(content, 'Ann', 'Eve')")
    run(*FORGET, stdin=SECRET)
    assert "does not match its hash" in run("fsck", code=1)


def test_it_does_not_come_back_by_pull_and_masked_blobs_can_be_pushed(home, tmp_path, run, traces):
    theirs, third = tmp_path / "theirs.db", tmp_path / "third.db"
    with open_store(load_config(), str(theirs), create=True) as store:
        imported(store, tmp_path, [user(f"key {SECRET}"), reply(f"got {SECRET}")])
    run(*FORGET, stdin=SECRET)
    playfilo("pull", theirs, "--all")
    playfilo("push", third, "--all")
    assert sql(home, "SELECT COUNT(*) FROM nodes") == [(2,)] and traces(START) == []
    assert SECRET.encode() not in third.read_bytes() and problems() == problems(third) == []


def test_the_first_playfilos_store_and_files(home, run, traces):
    original_home(home)
    run(*FORGET, stdin="keep it in a pot")
    assert traces("keep it in a pot") == [] and problems() == []
    assert sql(home, "SELECT metadata FROM action_log WHERE id = 1") == [(f"Mint spreads; {MASK}. 🌿",)]


@pytest.mark.parametrize("step", ["fulltext.rebuild", "home.delete_backups", "home.replace_content", "space.vacuum"])
def test_running_it_again_completes_it(home, run, traces, monkeypatch, step):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    original_home(home)
    module, name = step.split(".")
    with monkeypatch.context() as patch, pytest.raises(click.Abort):
        patch.setattr(getattr(forget_text, module), name, interrupt)
        run(*FORGET, stdin="keep it in a pot")
    assert problems() == []
    run(*FORGET, stdin="keep it in a pot")
    assert traces("keep it in a pot") == [] and problems() == []


def test_the_users_files_under_the_home_are_named_and_left(home, run):
    original_home(home)
    (home / "INCUBATION_SEED.md").write_text(SECRET)
    assert f"still in {home / 'INCUBATION_SEED.md'}" in run(*FORGET, stdin=SECRET)
    assert (home / "INCUBATION_SEED.md").read_text() == SECRET


@pytest.mark.parametrize(
    ("stdin", "message"),
    [
        ("", "at least 8"),
        ("short\n", "at least 8"),
        ("x" * 20_000, "limit"),
        ("assistant", "part of the format"),
        (f"a {MASK} b", "already"),
        ("cf846235", "ids never change"),
        (SECRET.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(7),
)
def test_bad_secrets_are_refused(home, run, stdin, message):
    original_home(home)
    with pytest.raises(PlayfiloError, match=message):
        run(*FORGET, stdin=stdin)
    assert problems() == [] and sql(home, "SELECT * FROM pf_secrets") == []


def test_it_takes_no_argument_and_needs_consent(home):
    original_home(home)
    assert SECRET not in playfilo("forget", "--text", SECRET, code=2).stderr
    done = subprocess.run(
        [*COMMAND, "forget", "--text"], input=b"keep it in a pot", capture_output=True, start_new_session=True
    )
    assert done.returncode == 1 and b"--yes" in done.stderr and b"To be masked in" in done.stdout
    assert sql(home, "SELECT * FROM pf_masked") == []


def test_a_terminal_hides_it_and_asks(home, traces):
    original_home(home)
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "forget", "--text"], stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    ) as process:
        os.close(theirs)
        screen = b""
        for wanted, answer in [(b"lines): ", b"keep it in a pot\n"), (b"[y/N] ", b"y\n"), (b"replace it.", b"")]:
            while wanted not in screen:
                screen += os.read(ours, 4096)
            os.write(ours, answer)
    os.close(ours)
    assert process.returncode == 0 and b"keep it in a pot" not in screen and traces("keep it in a pot") == []


def test_the_model_cannot_call_it(home, project, server):
    async def talk():
        command = f"echo the first prompt | {' '.join(COMMAND)} forget --text --yes"
        server.script(Reply(calls=[call("bash", command=command)]), "It refused.")
        async with agent_on(server) as agent:
            await agent.prompt("the first prompt")

    asyncio.run(talk())
    assert "forget" not in server.requests[-1].tools and "Only the user" in server.requests[-1].text
    assert sql(home, "SELECT * FROM pf_secrets") == []
