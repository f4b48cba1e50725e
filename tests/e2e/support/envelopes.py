"""A program's lines as container runtimes, syslog and CloudWatch store them."""

import json

STAMP = "2026-03-11T08:00:00.250Z"
MILLISECONDS = 1773216000250


def parts(line, size):
    return [line[at : at + size] for at in range(0, len(line), size)]


def cri(messages, size=16384, stream="stdout"):
    return "".join(
        f"{STAMP} {stream} {'P' if left else 'F'} {part}\n"
        for pieces in (parts(message, size) for message in messages)
        for left, part in zip(range(len(pieces) - 1, -1, -1), pieces, strict=True)
    )


def docker(messages, size=16384, stream="stdout"):
    return "".join(
        json.dumps({"log": part, "stream": stream, "time": STAMP}) + "\n"
        for message in messages
        for part in parts(message + "\n", size)
    )


def syslog(messages, program="app", host="gate"):
    return "".join(f"2026-03-11T08:00:00.250+00:00 {host} {program}[7]: {m}\n" for m in messages)


def rfc5424(messages):
    return "".join(f"<134>1 {STAMP} gate app 7 - - {m}\n" for m in messages)


def journal(messages, **fields):
    entry = {"__REALTIME_TIMESTAMP": f"{MILLISECONDS}000", "SYSLOG_IDENTIFIER": "app", **fields}
    return "".join(json.dumps({**entry, "MESSAGE": m}) + "\n" for m in messages)


def export(messages):
    return "".join(f"{STAMP} {m}\n" for m in messages)


def subscription(messages):
    events = [{"id": "1", "timestamp": MILLISECONDS, "message": m} for m in messages]
    return json.dumps({"messageType": "DATA_MESSAGE", "logGroup": "gate", "logEvents": events})


def query(messages):
    events = [{"timestamp": MILLISECONDS, "message": m, "ingestionTime": 1} for m in messages]
    return json.dumps({"events": events, "searchedLogStreams": []}, indent=4)


WRAPPERS = {
    "cri": cri,
    "cri split": lambda messages: cri(messages, 40),
    "docker": docker,
    "docker split": lambda messages: docker(messages, 40),
    "syslog": syslog,
    "syslog 5424": rfc5424,
    "journald": journal,
    "aws-cloudwatch": export,
    "aws-cloudwatch subscription": subscription,
    "aws-cloudwatch query": query,
    "aws-cloudwatch of syslog": lambda messages: export(syslog(messages).splitlines()),
}
