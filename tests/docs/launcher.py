"""`playfilo`, for the shells that run the manual's commands. It has the test's fork server start the real command."""

import socket
import sys

from tests.support import processes

processes._fork_server = lambda: socket.socket(fileno=int(sys.argv[1]))
sys.exit(processes.start([*processes.COMMAND, *sys.argv[2:]]).wait())
