"""Starting a session with a copy of a long path, without holding that path in memory."""

from dataclasses import replace
from pathlib import Path

from playfilo.formats.session_file import encode_lines
from playfilo.fs import private_folder, replacing
from playfilo.store import graph
from playfilo.store.base import Store
from playfilo.store.commit import Change, advanced, commit
from playfilo.store.sessions import SessionInfo
from playfilo.transfer.path_copies import missing_records

PAGE = 250


def is_long(store: Store, node_id: str) -> bool:
    return graph.place(store, node_id).depth >= PAGE


def copy_in_pages(store: Store, info: SessionInfo, file: Path, node_id: str) -> SessionInfo:
    """Stores a new session whose head is the node, and writes its file. After an error there is neither."""
    stops = [place.id for number, place in enumerate(graph.ancestor_places(store, node_id)) if number % PAGE == 0]
    private_folder(file.parent)
    try:
        with store.transaction(), replacing(file, file.with_name(f"{file.name}.partial")) as stream:
            stream.write(encode_lines([info.header]))
            for stop in reversed(stops):
                records = tuple(missing_records(store, info.id, stop))
                stream.write(encode_lines(record.line for record in records))
                old_head, info = info.head, replace(advanced(info, records, info.updated), file_size=stream.tell())
                commit(store, Change(info, old_head, records))
    except BaseException:
        file.unlink(missing_ok=True)
        raise
    return info
