"""Coding agents are known by their program, in a log too."""

from support import sysmon
from support.product import field

NPM = "/usr/lib/node_modules"
NODE = "/usr/bin/node"
CASES = [
    (NODE, "node /usr/bin/claude -p hello", "claude-code"),
    (NODE, f"node --require x.js {NPM}/@anthropic-ai/claude-code/cli.js", "claude-code"),
    (f"{NPM}/@anthropic-ai/claude-code/bin/claude.exe", "claude", "claude-code"),
    ("/home/a/.local/share/claude/versions/2.1.0", "claude", "claude-code"),
    (NODE, f"node {NPM}/@openai/codex/bin/codex.js exec", "codex"),
    ("/opt/codex-x86_64-unknown-linux-musl", "codex", "codex"),
    (
        NODE,
        f"node --max-old-space-size=8192 {NPM}/@google/gemini-cli/bundle/gemini.js",
        "gemini-cli",
    ),
    (NODE, "node /usr/bin/npm install -g @openai/codex", None),
    (NODE, "node -e claude", None),
    ("/usr/bin/grep", f"grep x {NPM}/@anthropic-ai/claude-code/cli.js", None),
    ("/usr/bin/gemini", "gemini", None),
]


def test_programs_in_a_log(strayflow):
    lines = [
        sysmon.syslog(*sysmon.event(1, pid=100 + i, at=i, Image=image, CommandLine=command))
        for i, (image, command, _) in enumerate(CASES)
    ]
    events = strayflow.replay("--events", strayflow.write("log", "\n".join(lines) + "\n")).events()
    assert [field(e, "strayflow.agent.framework") for e in events] == [case[2] for case in CASES]
