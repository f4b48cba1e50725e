"""docs/guide/block.md, step by step."""

from support.gate import RESOLVER, Host, Program
from support.real_agent import OUTSIDE
from support.samples import SECRET

INSIDE = "10.9.0.1"


def test_from_learn_to_release(sandbox, keep, strayflow, start_daemon, start_http):
    for address in (INSIDE, OUTSIDE, RESOLVER, "198.19.0.1"):
        sandbox.ip(f"address add {address}/32 dev lo")
    host = keep(Host(sandbox))
    needed, other = (start_http({"/": SECRET}, address=INSIDE) for _ in range(2))
    site, stranger = start_http(address=OUTSIDE), start_http(address="198.19.0.1")
    state = ("--state-dir", host.scratch / "state")

    def run(*options):
        return start_daemon(*options, sandbox=sandbox, preexec_fn=host.enter), Program(host)

    def reaches(agent, server):
        before = len(server.requests)
        agent(f"__import__('urllib.request').request.urlopen('{server.url}/', None, 9).read()")
        return len(server.requests) > before

    daemon, agent = run("--record", "day.pcapng")
    assert all(reaches(agent, server) for server in (needed, site) * 3)
    daemon.stop()
    audit = ("--enforce", "audit", "--egress", "declared")
    strayflow.run("learn", *audit, "-o", "policy.yml", "day.pcapng")
    policy = ("--egress", "declared", "--add-rules", "policy.yml")
    replayed = strayflow.run("replay", "--enforce", "audit", *policy, "day.pcapng")
    assert "would-block" not in replayed.stdout

    daemon, agent = run("--enforce", "audit", *policy)
    assert all(reaches(agent, server) for server in (needed, site, other))
    [allow] = set(daemon.stop().values("strayflow.refusal.allow_with")) - {None}
    assert allow == f"--define internal_services={other.authority}"

    daemon, agent = run("--enforce", "block", *policy, *allow.split())
    assert all(reaches(agent, server) for server in (needed, site, other))
    assert not reaches(agent, stranger)
    name = daemon.wait_for("alert", lambda: daemon.documents.values("strayflow.agent.id"))[0]
    strayflow.run("agents", "quarantine", name, *state)
    assert not reaches(agent, site)
    strayflow.run("agents", "release", name, *state)
    assert reaches(agent, site)
    daemon.stop()
    assert reaches(agent, stranger)
