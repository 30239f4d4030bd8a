"""One turn, as the plugin starts it."""

import asyncio
import gc
import signal

from playfilo.hosts.openclaw.serve import serve
from playfilo.hosts.rpc.lines import claim_stdin, claim_stdout

gc.set_threshold(200_000)  # A provider's SDK makes many objects and no garbage.
# A signal to OpenClaw's whole group is OpenClaw's to act on. The end of our input is what stops a turn.
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
asyncio.run(serve(claim_stdin(), claim_stdout()))
gc.freeze()
