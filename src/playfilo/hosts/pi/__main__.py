"""The child that Pi's extension starts."""

import asyncio
import sys

from playfilo.hosts.pi.link import Link
from playfilo.hosts.pi.serve import serve

asyncio.run(serve(Link(sys.stdin.buffer, sys.stdout.fileno())))
