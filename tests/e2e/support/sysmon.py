"""Builds Sysmon's events, and spells them as each shipper does."""

import json
from datetime import UTC, datetime
from xml.sax.saxutils import escape

from support.traffic import HOST_V4, START

COMMAND = 'python3 -m smolagents.cli "zoë & <b>"'
NO_GUID = "00000000-0000-0000-0000-000000000000"
INSIDE, OUTSIDE = ("10.1.1.1", 80), ("203.0.113.9", 80)
WINDOWS = "Microsoft-Windows-Sysmon/Operational"


def guid(pid):
    return f"abcdef01-0000-4000-8000-{pid:012x}"


def event(number, pid=70, at=0.0, host="h1", **data):
    time = datetime.fromtimestamp(START / 1e9 + at, UTC).strftime("%F %T.%f")[:-3]
    own = {"ProcessGuid": guid(pid), "ProcessId": pid, "Image": "/usr/bin/python3.11"}
    return number, host, {"UtcTime": time, **own, "User": "ann", **data}


def start(command=COMMAND, **keywords):
    return event(1, **{"at": -5, "CommandLine": command, **keywords})


def connect(server=INSIDE, port=40001, **keywords):
    flow = {"Protocol": "tcp", "Initiated": "true", "SourceIp": HOST_V4, "SourcePort": port}
    flow |= {"DestinationIp": server[0], "DestinationPort": server[1], "DestinationHostname": "-"}
    return event(3, **flow | keywords)


def child_of(pid, command=COMMAND):
    parent = {"ParentProcessGuid": guid(pid), "ParentProcessId": pid}
    return parent | {"ParentImage": "/usr/bin/python3.11", "ParentCommandLine": command}


def xml(number, host, data):
    data = {**data, "ProcessGuid": f"{{{data['ProcessGuid']}}}"}
    fields = "".join(f'<Data Name="{k}">{escape(str(v))}</Data>' for k, v in data.items())
    return (
        f'<Event><System><Provider Name="Linux-Sysmon"/><EventID>{number}</EventID>'
        f"<Channel>Linux-Sysmon/Operational</Channel><Computer>{host}</Computer></System>"
        f"<EventData>{fields}</EventData></Event>"
    )


def syslog(number, host, data):
    return f"May 28 20:26:40 {host} sysmon: {xml(number, host, data)}"


def journal(*record):
    entry = {"__REALTIME_TIMESTAMP": str(START // 1000), "SYSLOG_IDENTIFIER": "sysmon"}
    return json.dumps(entry | {"MESSAGE": xml(*record)})


def evtx(number, host, data):
    system = {"EventID": number, "Channel": WINDOWS, "Computer": host}
    data = {**data, "ProcessGuid": data["ProcessGuid"].upper()}
    return json.dumps({"Event": {"System": system, "EventData": data}})


def winlogbeat(number, host, data):
    winlog = {"event_id": number, "channel": WINDOWS, "computer_name": host}
    return json.dumps({"winlog": winlog | {"event_data": {k: str(v) for k, v in data.items()}}})


def ecs(number, host, data):
    out = {
        "@timestamp": data["UtcTime"],
        "winlog": {"event_id": str(number), "channel": WINDOWS, "computer_name": host},
        "user": {"name": data["User"]},
        "process": {"entity_id": data["ProcessGuid"], "pid": data["ProcessId"]},
    }
    out["process"]["executable"] = data["Image"]
    if number == 1:
        out["process"]["command_line"] = data["CommandLine"]
    elif number == 3:
        direction = "egress" if data["Initiated"] == "true" else "ingress"
        out["network"] = {"transport": data["Protocol"], "direction": direction}
        out["source"] = {"ip": data["SourceIp"], "port": data["SourcePort"]}
        out["destination"] = {"ip": data["DestinationIp"], "port": data["DestinationPort"]}
    elif number == 11:
        out["file"] = {"path": data["TargetFilename"]}
    else:
        out["dns"] = {"question": {"name": data["QueryName"]}, "resolved_ip": ["192.0.2.1"]}
    return json.dumps(out)
