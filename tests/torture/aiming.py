"""A SIGKILL at a random moment inside a chosen function."""

import ctypes
import inspect
import itertools
import signal
import struct
import time
from contextlib import contextmanager, nullcontext

from tests.torture.workers import FORK


class Aim:
    """Made in the parent, which learns from shared memory whether the worker died inside."""

    def __init__(self, functions, seconds, when=lambda *arguments: True):
        """`functions` are (owner, name) pairs that take about `seconds`. `when` picks calls by their arguments."""
        self._functions, self._reach, self._when = functions, seconds, when
        self._entered, self._inside = FORK.RawValue("b"), FORK.RawValue("b")

    def take(self, chance, skip=0):
        """In the worker: let `skip` calls pass, and die in the next."""
        calls, delay = itertools.count(), chance.uniform(1e-6, self._reach)

        def watch(arguments):
            return self._doomed(delay) if self._when(*arguments) and next(calls) == skip else nullcontext()

        for owner, name in self._functions:
            setattr(owner, name, _within(watch, getattr(owner, name)))

    def has_hit(self):
        """In the parent, once for each worker. About one in six overshoots, so a call's very end is reached too."""
        entered, hit = self._entered.value, self._inside.value
        self._entered.value = self._inside.value = False
        if entered:
            self._reach *= 1.06 if hit else 0.75
        return bool(hit)

    @contextmanager
    def _doomed(self, delay):
        self._entered.value = self._inside.value = True
        _kill_after(delay)
        try:
            yield
        finally:
            self._inside.value = False


def _within(watch, function):
    def plain(*arguments, **options):
        with watch(arguments):
            return function(*arguments, **options)

    async def awaited(*arguments, **options):
        with watch(arguments):
            return await function(*arguments, **options)

    return awaited if inspect.iscoroutinefunction(function) else plain


def _kill_after(seconds):
    """By a timer in the kernel: on a busy machine, another process wakes too late to hit a commit."""
    library, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
    event = struct.pack("Pi", 0, signal.SIGKILL).ljust(64, b"\0")
    once = struct.pack("4l", 0, 0, *divmod(int(seconds * 1e9), 10**9))
    assert library.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    assert library.timer_settime(timer, 0, once, None) == 0
