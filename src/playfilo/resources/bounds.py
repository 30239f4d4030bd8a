"""Which files instructions may bring in. They reach the provider unasked, and a project's may be a stranger's."""

import os
import re
from functools import cached_property
from pathlib import Path

from playfilo.config import Config
from playfilo.errors import PlayfiloError
from playfilo.resources.files import Unusable
from playfilo.sandbox.effects import Reading
from playfilo.sandbox.environment import real
from playfilo.sandbox.limits import hidden_paths
from playfilo.sandbox.project import user_home
from playfilo.sandbox.rules import Call, Rule, denying, parse_rule
from playfilo.sandbox.settings import PermissionSettings

_TEXT = (".md", ".mdc", ".markdown", ".rst", ".txt")
_SECRET = re.compile(
    r"""(.*\.)?env(rc)? | \.env[.-].* | \.dev\.vars | \.(netrc|npmrc|pypirc|pgpass|htpasswd|mcp\.json|git-credentials)
      | id_(rsa|dsa|ecdsa|ed25519).* | .*\.(pem|key|p12|pfx|jks|tfvars|tfstate)
      | (.*[._-])?(secrets?|credentials?|passwords?)(\..*)? | \.?(auth|token)(\.json|\.txt)? | settings\.local\.json""",
    re.IGNORECASE | re.VERBOSE,
)
_HARMLESS = re.compile(r".*\.(example|sample|template|dist|md|py|[jt]s|go|rs)", re.IGNORECASE)


class Bounds:
    """Each check raises `Unusable`. It goes by the path as it is named, and with links followed."""

    def __init__(self, project: Path, config: Config) -> None:
        self._project, self._config, self._user = real(project), config, user_home(config.environ)

    def check_in_project(self, path: Path) -> None:
        if not real(path).is_relative_to(self._project):
            raise Unusable(f"it is outside the project, {self._project}")
        self._check_not_private(path)

    def check_beside(self, own_file: Path, path: Path) -> None:
        """For the user's own file, whose folder also holds keys, settings and sessions."""
        if not any(map(real(path).is_relative_to, (real(own_file.parent), real(own_file).parent))):
            raise Unusable(f"it is outside {own_file.parent}")
        if real(path).suffix.lower() not in _TEXT:
            raise Unusable(f"only {', '.join(_TEXT)} files are brought in from that folder")
        self._check_not_private(path, but=real(own_file.parent))

    def check_link(self, path: Path) -> None:
        """A project's `AGENTS.md` or `SKILL.md` could be a link to a file of keys."""
        target = real(path)
        is_projects_link = target != path and path.is_relative_to(self._project)
        if target.suffix.lower() != ".md":
            self._check_not_private(path)
        elif is_projects_link:
            self._check_not_private(path, but=real(self._config.home))
        if is_projects_link and not (target.is_relative_to(self._project) or target.suffix.lower() in _TEXT):
            raise Unusable(f"it is a link out of the project, and not to one of the kinds {', '.join(_TEXT)}")

    def _check_not_private(self, path: Path, *, but: Path | None = None) -> None:
        paths = Path(os.path.normpath(path)), real(path)
        if any(map(self._is_named_like_a_secret, paths)):
            raise Unusable("such a file may hold secrets")
        if any(paths[-1].is_relative_to(hidden) for hidden in self._hidden if hidden != but):
            raise Unusable("it is hidden from the model")
        if rule := denying(self._deny, Call("read", Reading(path), paths)):
            raise Unusable(f"your rule {rule.text} forbids it")

    def _is_named_like_a_secret(self, path: Path) -> bool:
        in_git = ".git" in Path(os.path.relpath(path, self._project)).parts
        return in_git or bool(_SECRET.fullmatch(path.name) and not _HARMLESS.fullmatch(path.name))

    @cached_property
    def _settings(self) -> PermissionSettings:
        return self._config.section("permissions", PermissionSettings)

    @cached_property
    def _hidden(self) -> list[Path]:
        hidden = hidden_paths(self._project, self._config.home, self._settings, self._user)
        return [path for path in hidden if not self._project.is_relative_to(path)]

    @cached_property
    def _deny(self) -> list[Rule]:
        try:
            return [parse_rule(text, self._project, self._user) for text in self._settings.deny]
        except PlayfiloError as error:
            raise PlayfiloError(f"{self._config.file}: {error}") from None
