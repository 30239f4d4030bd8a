"""`--mode json` and `--mode rpc`: Pi's event stream and commands, on stdin and stdout."""

from playfilo.hosts.rpc.server import serve_rpc, stream_json

__all__ = ["serve_rpc", "stream_json"]
