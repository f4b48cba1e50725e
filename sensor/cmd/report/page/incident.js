// One incident in full.

const MAX_PROCESSES = 12;
const attributionName = words({
  ebpf: "eBPF",
  procfs: "procfs",
  capture: "the capture's comments",
  log: "a log",
  assumed: "an assumption (--assume-process)",
});

/** The processes as [depth, process], parents first. Alerts name only a process and its parent. */
function lineage(facts) {
  const command = facts.any("strayflow.agent.command_line");
  const all = [...facts.processes.values()];
  const agent = facts.agentProcess;
  const children = new Map();
  for (const process of all) ensure(children, process.parent, () => []).push(process);
  const rows = [];
  const seen = new Set();
  const visit = (process, depth) => {
    if (seen.has(process) || rows.length >= MAX_PROCESSES) return;
    seen.add(process);
    rows.push([depth, { ...process, isAgent: process === agent }]);
    for (const child of children.get(process) ?? []) visit(child, depth + 1);
  };
  const agentIsAbove = all.length && command && !agent;
  if (agentIsAbove) rows.push([0, { command, isAgent: true }], [1, { gap: true }]);
  for (const process of [...(children.get(undefined) ?? []), ...all]) {
    visit(process, agentIsAbove ? 2 : 0);
  }
  return { rows, hidden: all.length - seen.size };
}

function processLine(process) {
  if (process.gap) return el("small", "any processes in between are not in the alerts");
  const { pid, executable, command, user } = process;
  const about = [pid && `pid ${pid}`, user, command && executable].filter(Boolean);
  return [
    code(command || executable || "unknown", 200),
    process.isAgent && el("span.tag", "agent"),
    process.acted && el("span.tag.acted", "raised alerts"),
    el("small", about.join(" · ")),
  ];
}

function ancestry(facts) {
  const { rows, hidden } = lineage(facts);
  if (!rows.length) return el("p.muted", "No alert names a process.");
  const lists = [el("ul.tree")];
  for (const [depth, process] of rows) {
    lists[depth + 1] = el("ul");
    lists[depth].append(el("li", processLine(process), lists[depth + 1]));
  }
  const attribution = facts.any("strayflow.attribution");
  const known = [
    ["Process known by", attribution !== "none" && attributionName(attribution)],
    ["Agent evidence", facts.any("strayflow.agent.evidence")],
    ["Agent id", facts.any("strayflow.agent.id")],
    ["Container", facts.any("container.id")],
    ["Cgroup", facts.any("strayflow.cgroup")],
    ["Directory", facts.any("process.working_directory")],
  ].filter(([, value]) => value);
  return [
    lists[0],
    hidden > 0 && el("p.muted", `${number(hidden)} more are in the timeline.`),
    el(
      "dl",
      known.map(([name, value]) => [el("dt", name), el("dd", value)]),
    ),
  ];
}

/** In Markdown and in chats, what stands between backticks is no markup and mentions nobody. */
const quoted = (text) => `\`${text.replaceAll("`", "\\x60")}\``;

function wordsOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.matches("code")) return quoted(node.textContent);
  return (node.matches("p") ? ". " : "") + [...node.childNodes].map(wordsOf).join("");
}

/** For a ticket or a chat, which would turn a collector's name into a link. */
function asPlainText(facts, article) {
  const lines = (selector, bullet) =>
    [...article.querySelectorAll(selector)].map((node, i) => bullet(i) + wordsOf(node));
  const defang = (text) => text.replaceAll("://", "[://]").replace(/\.(?=\S)/g, "[.]");
  const copy = [
    `[${facts.level}] ${headline(facts)}`,
    [facts.subject.kind, quoted(facts.subject.name), facts.host && quoted(facts.host), moment(facts.first)]
      .filter(Boolean)
      .join(", "),
    "",
    ...lines(".story li", () => "- "),
    "",
    ...lines(".steps li", (i) => `${i + 1}. `),
  ];
  return defang(copy.join("\n"));
}

async function copySummary(facts, article, control) {
  try {
    await navigator.clipboard.writeText(asPlainText(facts, article));
    control.textContent = "Copied";
  } catch {
    control.textContent = "The browser refused to copy";
  }
}

function incidentHeader(facts, copy) {
  const { subject, first, last } = facts;
  const fact = (name, value) => value && el("div", el("dt", name), el("dd", value));
  return el(
    "header",
    el(
      "p.kicker",
      badge(facts.level),
      facts.leaks.length > 0 && el("span.tag.leak", "Proven leak"),
      el("span.muted", `Incident ${number(facts.index + 1)} of ${number(DATA.incidents.length)}`),
      el(
        "span.actions",
        button("Copy summary", copy),
        button("Print", () => print()),
      ),
    ),
    el("h2", headline(facts)),
    el(
      "dl.facts",
      fact(capital(subject.kind), code(subject.name, 80)),
      fact("Host", subject.noun !== "host" && facts.host),
      fact("Began", moment(first)),
      fact("Lasted", first > 0 && last > first && duration(last - first)),
      fact("Alerts", number(facts.alerts.length)),
    ),
  );
}

function incidentView(index) {
  const facts = factsOf(index);
  const section = (name, title, ...content) => el(`section.card.${name}`, el("h3", title), content);
  const steps = nextSteps(facts).map(([what, why]) => el("li", el("strong", what), el("p", why)));
  const sentences = story(facts).map((sentence) => el("li", sentence));
  const article = el(
    "article",
    incidentHeader(facts, (event) => copySummary(facts, article, event.target)),
    picture(facts),
    el(
      "div.pair",
      section("story", "What happened", el("ul", sentences)),
      section("steps", "What to do next", el("ol", steps)),
      section("ancestry", "Process ancestry", ancestry(facts)),
    ),
    section("events", "Timeline (UTC)", timeline(facts)),
  );
  return article;
}
