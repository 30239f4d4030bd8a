"""`gc`."""

from dataclasses import asdict, astuple

import click

from playfilo.cli.options import json_option, store_option
from playfilo.cli.output import show, show_json
from playfilo.config import load_config
from playfilo.store.files import StoredSnapshots
from playfilo.store.opening import open_store
from playfilo.store.upkeep import space
from playfilo.text import count
from playfilo.upkeep import home
from playfilo.upkeep.gc import collect, sizes

_CONTENT = {
    "tool_result": "tool results",
    "tool_call": "tool calls",
    "text": "messages",
    "thinking": "reasoning",
    "envelope": "usage, signatures, details",
}


@click.command("gc")
@json_option
@store_option
def gc_command(as_json: bool, store: str | None) -> None:
    """Show where the space goes, and free what nothing refers to. No history is deleted."""
    config = load_config()
    with open_store(config, store, access="write") as opened:
        before = sizes(config, opened)
        freed = collect(config, opened)
        after, content, backups = sizes(config, opened), space.content_sizes(opened), home.backup_names(opened)
        pushed = StoredSnapshots(opened).size()
    if as_json:
        show_json({"bytes_before": before, "bytes": after, "blob_bytes": content, "removed": asdict(freed)})
        return
    parts = {name: content.pop(kind, 0) for kind, name in _CONTENT.items()}
    parts["images, prompts, other entries"] = sum(content.values())
    parts |= {"pushed files": pushed} if pushed else {}
    parts["graph and indexes"] = max(after["store"] - sum(parts.values()), 0)
    for name, size in after.items():
        show(_row(name.replace("_", " "), size))
        for part, part_size in parts.items() if name == "store" else ():
            show(_row(f"  {part}", part_size))
    show(_row("total", sum(after.values())))
    gain = sum(max(before[name] - after[name], 0) for name in after)
    unused = f"{count(freed.blobs, 'blob')}, {count(freed.snapshots, 'snapshot')} and {count(freed.files, 'file')}"
    show(
        f"\nFreed {_amount(gain)}. "
        + (f"Nothing referred to {unused}." if any(astuple(freed)) else "All else is in use.")
    )
    if backups:
        show(f"Backups stay until you delete them. The latest is {backups[-1]}")


def _row(name: str, size: int) -> str:
    return f"{name:<34}{_amount(size):>10}"


def _amount(size: int) -> str:
    return f"{size / 2**20:,.1f} MB" if size >= 2**20 else f"{-(-size // 2**10)} KB"
