"""Schemathesis hooks. They keep generated addresses from the server, and lead calls to objects that exist."""

import os
import random
import re

import requests
import schemathesis

API = os.environ["ONBEAT_SERVER"] + "/api/v1"
MOCK = os.environ["MOCK_URL"]

# The server calls what is given under such a name, at any depth and in any call.
PLACE = re.compile(r"(^|_)(urls?|address(es)?|host|server|webhook|endpoint)$")
RECIPIENTS = ("to", "email")
# Wherever else one stands, such as in a file that is sent as text.
URL = re.compile(r"(https?|smtps?):[^\s\"']*", re.IGNORECASE)

# Where the objects are listed to which a path, or a field, refers.
LISTS = {"chains": "runs", "backfills": "runs"}
REFERENCES = {"group": ("groups", "name"), "job": ("jobs", "id"), "calendar": ("calendars", "name")}

# Random text is never a zone or a date, and would stop a request at its first check. These get further, many of them barely.
INSTANTS = ["1970-01-01", "2026-03-29 02:30", "2026-12-31T23:59:60Z", "2999-12-31", "2999-12-31T23:59:59.999-00:00"]
SPANS = [0, 0.001, 1, "90s", "1d", "365d", "36500d"]
CRONS = ["0 0 2 * * ?", "0 0 0 30 2 ?", "0 0 0 L-30W * ? 2099", "0 30 2 ? * 7#5", "*/7 * * * *"]
ZONES = ["UTC", "Europe/Berlin", "Pacific/Kiritimati", "Pacific/Apia", "Australia/Lord_Howe", "Etc/GMT+12"]
SAMPLES = {
    **dict.fromkeys(["from", "to", "before", "start", "end", "at", "until", "scheduled_at"], INSTANTS),
    **dict.fromkeys(["timeout", "retry_delay", "retry_max_delay", "retention", "failure_retention"], SPANS),
    **dict.fromkeys(["every", "delay", "spread", "overlap", "expires_in", "duration", "remind_every"], SPANS),
    "zone": ZONES,
    "cron": CRONS,
    "version": [1, 2],
    "tag": ["nightly"],
    "labels": [{"zone": "sh"}],
    "executor": [MOCK],
    "task": [{"handler": "work"}, {"script": {"language": "shell", "source": "true"}}, {"http": {"url": MOCK}}],
    "schedule": [{"cron": cron, "zone": zone} for cron in CRONS for zone in ZONES]
    + [{kind: span, "start": start} for kind in ("every", "delay") for span in SPANS[2:] for start in INSTANTS],
}
# Bodies whose fields must agree with each other. Half of the time, one of these gets a single generated field.
SOUND = {
    "PUT /channels/{name}": {"kind": "webhook", "url": MOCK},
    "POST /silences": {"group": "billing", "duration": "1h"},
    "POST /holds": {"group": "listed", "reason": "Maintenance"},
    "POST /pairings/preview": {"group": "billing", "after": ["failing", {"job": "work", "offset": "-1d"}], "period": "day"},
    "POST /apply": {"jobs": [{"group": "billing", "name": "applied", "task": {"handler": "work"}}]},
}

session = requests.Session()
session.headers["Authorization"] = "Bearer " + os.environ["ONBEAT_API_TOKEN"]


def confined(value, key=""):
    if isinstance(value, dict):
        return {name: confined(item, str(name)) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [confined(item, key) for item in value]
    if isinstance(value, bytes):
        return confined(value.decode("latin-1"), key).encode("latin-1")
    if not isinstance(value, str):
        return value
    if PLACE.search(key):
        return MOCK
    if key in RECIPIENTS and "@" in value:
        return "ops@example.invalid"
    return URL.sub(MOCK, value)


def existing(path, key):
    reply = session.get(f"{API}/{path}", timeout=60)
    return [item[key] for item in reply.json().get("items", []) if key in item] if reply.ok else []


def aim_path(case, choose):
    """Takes each parameter from the list at the path before it. The first two of a list are never deleted."""
    path = []
    for part in case.operation.path.strip("/").split("/"):
        name = part.strip("{}")
        if name == part:
            path.append(LISTS.get(part, part))
            continue
        known = existing("/".join(path), "name" if name == "name" else "id")
        known = known[2:] if case.method.upper() == "DELETE" else known
        if not known:
            return
        path.append(requests.utils.quote(str(choose(known)), safe=""))
        case.path_parameters[name] = path[-1]


def aimed(fields, choose):
    fields = dict(fields)
    for name in sorted(fields.keys() & REFERENCES.keys()):
        fields[name] = choose(existing(*REFERENCES[name]) or [fields[name]])
    for name in sorted(fields.keys() & SAMPLES.keys()):
        # A job's `overlap` is a word, and a channel's `to` a list.
        if not isinstance(fields[name], list) and not (name == "overlap" and "task" in fields):
            fields[name] = choose([*SAMPLES[name], fields[name]])
    if isinstance(fields.get("jobs"), list):
        fields["jobs"] = [aimed(job, choose) if isinstance(job, dict) else job for job in fields["jobs"]]
    return fields


@schemathesis.hook
def before_call(context, case, kwargs):
    # Seeded by the case, so that Schemathesis gets the same call when it repeats one.
    chance = random.Random(ascii((case.operation.label, case.path_parameters, case.query, case.body)))
    if chance.random() < 0.9:
        aim_path(case, chance.choice)
        # The document's own examples are sent as they are.
        if isinstance(case.body, dict) and case.meta.phase.name != "examples":
            if case.operation.label in SOUND and chance.random() < 0.5:
                field = chance.sample(list(case.body.items()), min(1, len(case.body)))
                case.body = {**SOUND[case.operation.label], **dict(field)}
            case.body = aimed(case.body, chance.choice)
        if case.query:
            case.query = aimed(case.query, chance.choice)
    if case.query and re.search(r"\d", str(case.query.get("wait"))):
        case.query = {**case.query, "wait": "20ms"}
    case.body = confined(case.body)


@schemathesis.hook
def after_call(context, case, response):
    with open("statuses.txt", "a", encoding="utf-8") as statuses:
        print(case.operation.label, response.status_code, file=statuses)
