"""A project has a name of its own in each store, so two stores compare the folders in which they have seen it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from playfilo.memory.projects.matching import free_name, projects_of
from playfilo.store import folders
from playfilo.store.base import Store
from playfilo.store.folders import Folder
from playfilo.store.sessions import SessionInfo


def names_in(store: Store, seen_in: Sequence[Folder]) -> list[str]:
    """What the store calls the project that has these folders, the surest first."""
    known = folders.everywhere(store)
    by_path_alone = folders.last_used(store).keys() - {folder.project for folder in known}
    return [*projects_of(seen_in, known), *sorted(by_path_alone & {folder.path for folder in seen_in})]


def renamed(
    chosen: Sequence[SessionInfo], source: Store, target: Store, names: Mapping[str, str] | None = None
) -> list[SessionInfo]:
    """The source's sessions, in the target's projects. `names` are those of them that the caller knows."""
    projects = dict.fromkeys(session.project for session in chosen if session.project)
    there = {project: _introduce(source, target, project, (names or {}).get(project)) for project in projects}
    return [replace(session, project=session.project and there[session.project]) for session in chosen]


def _introduce(source: Store, target: Store, project: str, name: str | None) -> str:
    """Tell the target of the project's folders, by which others will find it there. Returns its name there."""
    if not (seen_in := [folder for folder in folders.of_project(source, project) if folder.is_sound]):
        return name or project
    with target.transaction():
        known = folders.everywhere(target)
        name = name or next(iter(names_in(target, seen_in)), None) or free_name(seen_in[-1].path, known)
        of_others = {folder.id for folder in known if folder.project != name}
        for folder in seen_in:
            if folder.id not in of_others:
                folders.save(target, folder._replace(project=name))
        folders.merge(target, name, folders.strays(target, name))
    return name
