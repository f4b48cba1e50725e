"""Live, audit reports just what block refuses, with the same declarations."""

import socketserver

import pytest

from support.gate import RESOLVER, Host, Program, answer_with
from support.mock_http import MockHttp
from support.real_agent import Responder

INSIDE, STRANGE_RESOLVER = "10.9.0.1", "10.9.0.54"
ADDRESSES = {"good.example": "198.18.0.1", "bad.example": "198.18.0.2"}


@pytest.mark.parametrize(("mode", "mark"), [("audit", "would-block"), ("block", "blocked")])
def test_both_modes_refuse_the_same(strayflow, scratch, sandbox, keep, start_daemon, mode, mark):
    for address in (INSIDE, RESOLVER, STRANGE_RESOLVER, "198.18.0.3", *ADDRESSES.values()):
        sandbox.ip(f"address add {address}/32 dev lo")
    host = keep(Host(sandbox))
    with (scratch / "hosts").open("a") as hosts:
        hosts.write("198.18.0.3\tlisted.example # no resolver is asked\n")
    answers = answer_with(ADDRESSES.get)
    keep(Responder(sandbox, socketserver.UDPServer, (RESOLVER, 53), answers))
    port = keep(MockHttp(sandbox, {}, address="0.0.0.0")).port
    policy = ("--egress", "declared", "--define", "destinations=good.example,listed.example")
    daemon = start_daemon("--enforce", mode, *policy, sandbox=sandbox, preexec_fn=host.enter)
    agent = Program(host)

    for name in (*ADDRESSES, "listed.example", INSIDE):
        agent(f"named('{name}', {port})")
    agent(f"udp('{STRANGE_RESOLVER}', 53)")
    daemon.wait_for("refusal", lambda: daemon.documents.where("destination.port", 53))
    agent_id = daemon.documents.alerts().values("strayflow.agent.id")[0]
    state = ("--state-dir", scratch / "state")
    strayflow.run("agents", "quarantine", agent_id, *state)
    release = [str(word) for word in (strayflow.binary, "agents", "release", agent_id, *state)]
    assert "an agent may not" in agent(f"subprocess.run({release}, capture_output=True).stderr")
    assert agent(f"tcp('198.18.0.3', {port})") == ("EPERM" if mode == "block" else "passed")
    daemon.wait_for(
        "refusal in quarantine",
        lambda: daemon.documents.where("strayflow.refusal.reason", "quarantine").where(
            "destination.port", port
        ),
    )
    strayflow.run("agents", "release", agent_id, *state)
    assert agent(f"named('good.example', {port})") == "passed"

    alerts = daemon.stop().alerts()
    found = set(alerts.values("strayflow.enforcement", "strayflow.refusal.allow_with"))
    assert found - {(None, None)} == {
        (mark, f"--define destinations=bad.example:{port}"),
        (mark, f"--define internal_services={INSIDE}:{port}"),
        (mark, f"--define resolvers={STRANGE_RESOLVER}:53"),
        (mark, f"strayflow agents release {agent_id}"),
    }
