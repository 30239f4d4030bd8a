"""Confining commands on macOS, with `sandbox-exec`. Untested: no Mac was at hand."""

from dataclasses import dataclass
from pathlib import Path

from playfilo.errors import PlayfiloError
from playfilo.sandbox.layout import Layout

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info*)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"
  "com.apple.system.notification_center" "com.apple.bsd.dirhelper" "com.apple.FSEvents"))"""
_DEVICES = """\
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper")
  (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))"""
_LOOPBACK = """\
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.trustd.agent" "com.apple.networkd"))"""
_RULES = {
    "write": "(allow file-read* file-write* network-bind network-outbound {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "hidden": "(deny file-read-data file-write* {0})",
}


@dataclass(frozen=True)
class Seatbelt:
    network: bool

    def prefix(self, layout: Layout, cwd: Path) -> list[str]:
        """Of two rules the later one holds. Paths go in as parameters, so that none can be read as a rule."""
        mounts = list(layout.pinned())
        rules, parameters = [], []
        for number, mount in enumerate(mounts):
            if mount.access == "write" and mount.shown != mount.path:
                raise PlayfiloError(f"sandbox-exec cannot show {mount.shown} at {mount.path}.")
            parameters.append(f"-DP{number}={mount.shown}")
            rules.append(_RULES[mount.access].format(f'(subpath (param "P{number}"))'))
            rules.append(f'(deny file-write-unlink (literal (param "P{number}")))')
        profile = "\n".join([_BASE, *rules, _DEVICES, _NETWORK if self.network else _LOOPBACK])
        return [PROGRAM, "-p", profile, *parameters, "--"]
