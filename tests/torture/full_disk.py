"""The disk that holds the home and the project fills up, and later has room again."""

import ctypes
import os
import re
import resource
from contextlib import contextmanager
from pathlib import Path
from random import Random

from playfilo.agent.events import Notice
from playfilo.config import load_config
from playfilo.store.opening import open_store
from playfilo.transfer.importing import find_files, import_files
from tests.support.director import directed
from tests.torture.audit import check
from tests.torture.user import STEPS, User, at_work
from tests.torture.workers import Scene, Tally, run

_NEW_USER, _NEW_MOUNTS = 0x10000000, 0x20000
_MEGABYTES = 48


def full_disks(bench, number):
    tally = Tally()
    for turn in range(number):
        run(tally, _fill_and_free, bench.scene(), turn % 3, bench.chance.random())
    way = "tmpfs" if tally.counts["mounted"] == number else "RLIMIT_FSIZE: mounting is not permitted"
    yield "full disks", f"{number} ({way})", tally


async def _fill_and_free(tell, outside, moment, seed):
    """Room comes back while the agent is open, or after it has ended. The third way begins on a full disk."""
    chance, heard, folder = Random(seed), Tally(), outside.project
    mounted = _mount_small_disk(folder)
    tell("count", "mounted", mounted)
    scene, left = Scene.under(folder, outside.store), chance.choice([0, 0, 4, 16, 64, 256]) * 1024

    def note(*message):
        heard.hear(*message)
        tell(*message)

    def full():
        return _ballast(folder, left) if mounted else _size_limit(left)

    def steps():
        return chance.choices(STEPS, k=chance.randint(3, 8))

    if moment < 2:
        async with at_work(note, scene, chance) as user:
            await user.do(User.paint, *steps()[:2])
            if moment == 0:
                with full():
                    await user.do(*steps())
                await user.do(User.talk)
    if moment > 0:
        with full():
            async with at_work(note, scene, chance, continue_latest=moment == 1) as user:
                await user.do(*steps())
    opened_another = await _follow_advice(tell, scene, user.director.seen(Notice))
    way_back = {"session": user.agent.session_id} if opened_another else {"continue_latest": True}
    async with at_work(note, scene, chance, **way_back) as user:
        await user.do(User.talk)
    await check(tell, scene, heard.acknowledged)


async def _follow_advice(tell, scene, notices):
    """Of each session that ended with entries that the store lacks. Returns the files that had to be opened."""
    advice = "\n".join(notice.text for notice in notices)
    for name in (opened := re.findall(r"playfilo --session (\S+)", advice)):
        async with directed(**scene.options, session=name):
            pass
    with open_store(load_config(scene.home), scene.store, create=True) as store:
        for name in re.findall(r"playfilo import (\S+)", advice):
            list(import_files(store, find_files(Path(name)), lambda problem: tell("fault", problem)))
            tell("count", "rescued", 1)
    return opened


def _mount_small_disk(folder):
    """In a namespace of this process's own, so it goes when the process does."""
    library, user, group = ctypes.CDLL(None), os.getuid(), os.getgid()
    if library.unshare(_NEW_USER | _NEW_MOUNTS):
        return False
    try:
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
    except PermissionError:
        return False
    return library.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=%dm" % _MEGABYTES) == 0


@contextmanager
def _ballast(folder, left):
    status = os.statvfs(folder)
    assert status.f_blocks * status.f_frsize == _MEGABYTES << 20, "This is not the small disk."
    with (folder / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, status.f_bavail * status.f_frsize - left)
    yield
    (folder / "ballast").unlink()


@contextmanager
def _size_limit(left):
    """No file can grow past the limit. It holds for every disk, so it leaves room for a session's file."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (left + 400_000, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_FSIZE, before)
