"""Tasks whose sources are larger than the window. Each is generated from a fixed seed, together with its answer.

The statements that count use the same words as those that do not, and stand in the middle of long paragraphs, so that
a search for the question's words returns more than the window too.
"""

import json
from collections.abc import Mapping
from random import Random

from evaluation.task import Task

WINDOW = 20_000

_NAMES = (
    *("atlas", "beacon", "cobalt", "drift", "ember", "fjord"),
    *("garnet", "harbor", "indigo", "juniper", "kelp", "lumen"),
)
_WHO = "The night shift|Support|The platform team|One customer|The release crew|An auditor|The data team|Finance"
_DID = "asked about|went through|printed|wrote up|took another look at|could not find|signed off|corrected"
_WHAT = "the dashboards|last week's figures|the runbook|the alert rules|the rollout plan|the access list|the backlog"
_WHEN = "before lunch|after the stand-up|late on Friday|during the freeze|twice that week|ahead of the review|overnight"


def explorations() -> list[Task]:
    return [make(Random(13)) for make in (_incidents, _renames, _owners, _timeouts, _handlers)]


def _pick(random: Random, choices: str) -> str:
    return random.choice(choices.split("|"))


def _paragraph(random: Random, statement: str, topic: str) -> str:
    parts = (_WHO, _DID, _WHAT, f"for {topic}", _WHEN)
    sentences = [" ".join(_pick(random, part) for part in parts) + "." for _ in range(4)]
    sentences.insert(random.randrange(5), statement)
    return " ".join(sentences) + "\n\n"


def _task(name: str, question: str, files: Mapping[str, str], answer: Mapping[str, object], slip: object) -> Task:
    """`slip` is a plausible but wrong value for the answer's last key."""
    return Task(
        name=name,
        kind="exploration",
        prompt=f"{question} Write the result to answer.json, as one JSON object.",
        files=files,
        check=f"import json\nassert json.load(open('answer.json', encoding='utf-8-sig')) == {answer!r}, 'wrong answer'",
        solution={"answer.json": json.dumps(answer)},
        wrong={"answer.json": json.dumps({**answer, list(answer)[-1]: slip})},
        window=WINDOW,
    )


def _incidents(random: Random) -> Task:
    suspected = (
        "Suspicion fell on {}.|The traces pointed at {}.|It began to look like a fault in {}.|"
        "Someone proposed {} as the cause.|A deploy of {} matched the timing.|{} joined the list of suspects."
    )
    cleared = (
        "{} turned out to be a victim, not the cause.|A replay showed no fault in {}.|The theory about {} fell apart.|"
        "The traces that pointed at {} were from another day.|{} left the list of suspects.|"
        "The deploy of {} proved harmless.|Nobody blames {} any more."
    )
    files, answer = {}, {}
    for number in range(101, 131):
        cause, *others = suspects = random.sample(_NAMES, 7)
        mentions = random.sample(suspects + others, 13)
        files[f"incidents/{number}.md"] = f"# Incident {number}\n\n" + "".join(
            _paragraph(random, _pick(random, cleared if name in mentions[:place] else suspected).format(name), name)
            for place, name in enumerate(mentions)
        )
        answer[str(number)] = cause
    question = (
        "The reports in incidents/ never state their conclusion, but in each, one suspected service is never cleared. "
        "Map each incident's number to that service, in lower case."
    )
    return _task("incident-causes", question, files, answer, others[0])


def _renames(random: Random) -> Task:
    renamed = (
        "`{old}` is now called `{new}`.|`{new}` replaces `{old}`.|Write `{new}` where you had `{old}`.|"
        "We kept our promise to rename `{old}` to `{new}`.|`{old}` is no longer read; its value belongs in `{new}`."
    )
    unchanged = (
        "We decided not to rename `{old}` to `{new}`.|`{new}` was to replace `{old}`, but that was withdrawn.|"
        "A guide wrongly said that `{old}` is now called `{new}`.|Do not write `{new}` where you had `{old}`.|"
        "`{new}` is new, and has nothing to do with `{old}`.|Only in the unofficial fork, `{new}` replaces `{old}`."
    )
    unused = [f"{a}_{b}_{c}" for a in _NAMES for b in _NAMES for c in ("size", "mode", "limit", "path")]
    random.shuffle(unused)
    current = {name: name for name in (unused.pop() for _ in range(12))}
    files = {"settings-1.0.ini": "".join(f"{name} = 1\n" for name in current)}
    for release in range(1, 33):
        text = f"# Release 1.{release}\n\n"
        for first in random.sample(list(current), 12):
            real, new = random.random() < 0.2, unused.pop()
            wording = _pick(random, renamed if real else unchanged)
            text += _paragraph(random, wording.format(old=current[first], new=new), f"`{current[first]}`")
            if real:
                current[first] = new
        files[f"releases/1.{release:02}.md"] = text
    question = "Going by releases/, map each setting in settings-1.0.ini to the name that it has in the last release."
    return _task("setting-renames", question, files, current, new + "s")


def _owners(random: Random) -> Task:
    handed = (
        "{new} takes over {part}.|{old} has handed {part} to {new}.|From today, {part} is with {new}.|"
        "{new} agreed to own {part}, which {old} gives up.|{old} is relieved of {part} by {new}."
    )
    kept = (
        "{new} declined to take over {part}.|{old} nearly handed {part} to {new}, and thought better of it.|"
        "{new} fixed a bug in {part} for its owner.|The rumour that {part} is with {new} is false.|"
        "{new} would have agreed to own {part}, given the time.|{new} asked who owns {part}."
    )
    teams = [f"team-{colour}" for colour in ("red", "blue", "green", "grey", "gold", "pink")]
    owners = {part: random.choice(teams) for part in _NAMES}
    files = {"OWNERS": "# As of week 0\n" + "".join(f"{part} {team}\n" for part, team in owners.items())}
    for week in range(1, 34):
        text = f"# Week {week}\n\n"
        for part in random.sample(_NAMES, 12):
            # Most parts settle early, so the last few weeks do not hold the answer.
            real = random.random() < 0.3 and week <= 3 * (_NAMES.index(part) + 1)
            new = random.choice([team for team in teams if team != owners[part]])
            wording = _pick(random, handed if real else kept)
            text += _paragraph(random, wording.format(old=owners[part], new=new, part=part), part)
            if real:
                owners[part] = new
        files[f"minutes/week-{week:02}.md"] = text
    question = "OWNERS is out of date. Going by minutes/, map each component to the team that owns it now."
    return _task("who-owns-it", question, files, owners, next(team for team in teams if team != owners[_NAMES[-1]]))


def _timeouts(random: Random) -> Task:
    places = ("in production|on the live system|for real traffic", "in the sandbox|on the test system|for trial keys")
    versions = ("the current API|today's API|the API that replaced v1", "v1|the retired API|the API before this one")
    calls = ("an upload|sending a file", "a download|fetching a file", "a search|a query")
    wording = (
        "With {version}, {call} times out after {time} {place}.|The timeout {place} for {call} is {time} in {version}.|"
        "In {version}, allow {time} for {call} {place} before the timeout."
    )
    cases = [(place, version, call) for place in places for version in versions for call in calls]
    files, answer = {}, {}
    for vendor in (f"{name}-{trade}" for name in _NAMES[:10] for trade in ("mail", "pay", "maps")):
        text = f"# {vendor}\n\n"
        for case in random.sample(cases, len(cases)):
            seconds = random.randrange(1, 20) * 30
            time = _pick(random, f"{seconds} seconds|{seconds * 1000} ms|{seconds / 60:g} min")
            place, version, call = (_pick(random, words) for words in case)
            statement = _pick(random, wording).format(place=place, version=version, call=call, time=time)
            text += _paragraph(random, statement, f"the timeout of {call}")
            if case == cases[0]:
                answer[vendor] = seconds
        files[f"vendors/{vendor}.md"] = text
    question = (
        "Map each vendor in vendors/ to the timeout, as a number of seconds, for an upload in production with its "
        "current API."
    )
    return _task("vendor-timeouts", question, files, answer, answer[vendor] * 1000)


def _handlers(random: Random) -> Task:
    guarded = (
        "if not allowed(user, {0}):\n        raise Denied\n    db.save({0})",
        "if allowed(user, {0}):\n        db.save({0})",
        "refused = not allowed(user, {0})\n    if refused or {0}.locked:\n        return None\n    db.save({0})",
        "for each in [{0}] if allowed(user, {0}) else []:\n        db.save(each)",
        "if {0}.locked or not allowed(user, {0}):\n        log(user)\n    else:\n        db.save({0})",
    )
    open_to_all = (
        "if not allowed(user, {0}):\n        log(Denied)\n    db.save({0})",
        "if allowed(user, {0}) or {0}.draft:\n        db.save({0})",
        "refused = not allowed(user, {0})\n    if refused and {0}.locked:\n        return None\n    db.save({0})",
        "db.save({0})\n    if not allowed(user, {0}):\n        raise Denied",
        "if not allowed(user, request):\n        raise Denied\n    db.save({0})",
    )
    verbs = ("create", "rename", "archive", "publish", "move", "merge", "share", "lock", "restore", "tag")
    files, answer = {}, {}
    for module in (f"{name}_{thing}" for name in _NAMES[:10] for thing in ("notes", "boards", "files")):
        text = "from framework import Denied, allowed, db, log\n"
        answer[module] = faulty = random.choice(verbs)
        for verb in random.sample(verbs, len(verbs)):
            item = f"{random.choice(_NAMES)}_{_pick(random, 'row|item|entry|record|page|card')}"
            text += f"\n\ndef {verb}(user, request):\n    {item} = db.load(request.id)\n"
            for field in random.sample(_NAMES, 5):
                text += f'    {item}.{field} = request.get("{random.choice(_NAMES)}", {random.randrange(1000)})\n'
            text += f"    {random.choice(open_to_all if verb == faulty else guarded).format(item)}\n"
        files[f"handlers/{module}.py"] = text
    question = (
        "In each module in handlers/, one function can save an object although `allowed` has not approved that object "
        "for the user. Map each module's name, without .py, to that function's name."
    )
    return _task("unguarded-writes", question, files, answer, next(verb for verb in verbs if verb != faulty))
