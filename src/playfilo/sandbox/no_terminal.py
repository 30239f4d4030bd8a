"""A command has no terminal. What would wait for a person fails at once, and says what to do instead."""

import re
from collections.abc import Mapping

_NO_EDITOR = (
    "No editor can be opened here. Give the text in an argument or a file, as in `git commit -m TEXT` or "
    "`crontab FILE`. To accept the text as it stands, put EDITOR=true before the command; "
    "to change it, EDITOR='sed -i s/old/new/'."
)
_NO_TERMINAL = (
    "[Commands have no terminal and no input. Use options that ask nothing. "
    "If it needs a password, ask the user to run it in their own terminal.]"
)
_WANTED_A_TERMINAL = re.compile(
    r"/dev/tty'?: (no such device|device not configured)|terminal prompts disabled|terminal is required|"
    r"not (from |to )?a (terminal|tty)|no tty present|failed tty get|inappropriate ioctl|Vim: Error reading input",
    re.IGNORECASE,
)

_ASKS_NOTHING = ("true", ":", "cat")
# Each would win over EDITOR. With GPG_TTY, gpg's agent would ask on the terminal that Playfilo is drawing on.
_DROPPED = re.compile(r"VISUAL|GPG_TTY|(GIT|GIT_SEQUENCE|SUDO|KUBE|SYSTEMD)_EDITOR")
# These programs, like git, would take an editor from the user's settings before EDITOR.
_FOLLOWERS = ("HGEDITOR", "SVN_EDITOR", "GH_EDITOR", "JJ_EDITOR")
_FOLLOW = """sh -c 'eval "${VISUAL:-$EDITOR}" \\"\\$@\\"' --"""
# As settings, not as GIT_EDITOR, which would win over a command's own `git -c core.editor=true`.
_GIT_SETTINGS = {"core.editor": _FOLLOW, "sequence.editor": """sh -c 'eval "$(git var GIT_EDITOR)" \\"\\$@\\"' --"""}
_FIXED = {
    "PLAYFILO_NO_EDITOR": _NO_EDITOR,
    "EDITOR": """sh -c 'echo "$PLAYFILO_NO_EDITOR" >&2; exit 1' --""",
    "GIT_TERMINAL_PROMPT": "0",
    **dict.fromkeys(_FOLLOWERS, _FOLLOW),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
}

_VIM = re.compile(r"(?:^|[;&|({\n]|\b(?:then|else|do)\s)[ \t]*((?:/[\w./-]*/)?(?:vi|vim|view|vimdiff))(?![^\s;&|)])")
# At the end of its input, Vim waits for keys on stderr, for ever if that is a pipe. Ex mode and --version do not.
_VIM_GUARD = """\
type -P NAME >/dev/null && function NAME {
    case " $* " in
        *" -"[eEh]* | *" --version"* | *" --help"*) command NAME "$@"; return;;
        *" -"[csS]* | *" +"[!0-9/]*) command NAME "$@" 2>/dev/null && return;;
        *) [ /dev/stdin -ef /dev/null ] || { command NAME "$@"; return; };;
    esac;
    echo "NAME: there is no terminal here. Read and change the file in another way." >&2;
    return 1;
};
""".replace("\n", " ")


def without_prompts(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in variables.items() if value in _ASKS_NOTHING or not _DROPPED.fullmatch(name)}
    given = kept.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    for index, (key, value) in enumerate(_GIT_SETTINGS.items(), first):
        kept |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value, "GIT_CONFIG_COUNT": str(index + 1)}
    return kept | {name: value for name, value in _FIXED.items() if kept.get(name) not in _ASKS_NOTHING}


def with_vim_guarded(command: str) -> str:
    """For bash. Other editors give up by themselves. The guard adds no line, so errors name the right one."""
    return "".join(_VIM_GUARD.replace("NAME", name) for name in dict.fromkeys(_VIM.findall(command))) + command


def terminal_remark(output: str, exit_code: int | None) -> str:
    if exit_code == 0 or _NO_EDITOR in output:
        return ""
    if "$PLAYFILO_NO_EDITOR" in output:  # The program took EDITOR for a name, or cut it at each space.
        return f"[{_NO_EDITOR}]"
    return _NO_TERMINAL if _WANTED_A_TERMINAL.search(output) else ""
