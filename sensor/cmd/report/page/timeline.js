// The timeline: one entry for each request, look-up or record, with all alerts that it raised.

const TIMELINE_STEP = 100;
const FOLD_FROM = 5; // entries in a row with the same rules

function deed(seen) {
  const { endpoint, action, url } = seen;
  const state = seen.own("connection.state");
  const command = seen.get("process.command_line") || seen.get("process.executable");
  if (url) return code(`${seen.get("http.request.method")} ${url}`.trim(), 240);
  if (action === "dns") return ["Look-up of ", code(seen.get("dns.question.name"))];
  if (action === "tls") return ["TLS to ", code(seen.get("tls.client.server_name") || endpoint)];
  if (action === "process") return ["Start of ", code(command, 240)];
  if (endpoint) return ["Connection to ", code(endpoint), state && `: ${state}`];
  if (action === "health") return "The sensor's own health";
  const [path, record] = [seen.get("log.file.path"), seen.own("record")];
  return ["Log record", record && ` ${record}`, path && [" of ", code(path)]];
}

function alertDetails(alert) {
  const { title, description, id, author, tags } = alert.rule;
  const about = [
    ["rule.id", id],
    ["rule.author", author],
    ["tags", tags.join(", ")],
  ];
  const fields = [...about.filter(([, value]) => value), ...alert.fields];
  const { evidence } = alert;
  return el(
    "div.alert",
    el("h4", title),
    description && el("p", description),
    evidence.length > 0 && [
      el("p", "The events that made this alert:"),
      el(
        "ol.evidence",
        evidence.map((seen) => el("li", `${moment(seen.time)} `, deed(seen))),
      ),
    ],
    el(
      "dl",
      fields.map(([name, value]) => [el("dt", name), el("dd", code(value, Infinity))]),
    ),
  );
}

function timelineEntry(alerts, facts) {
  const [first] = alerts;
  const { time } = first;
  const worstFirst = alerts
    .slice()
    .sort((a, b) => RULE_RANKS[a.row[RULE]] - RULE_RANKS[b.row[RULE]]);
  const status = alerts.map((alert) => alert.get("http.response.status_code")).find(Boolean);
  const pid = first.get("process.pid");
  const byChild =
    pid && first.own("agent.id") && first.own("agent.id") !== first.get("process.entity_id");
  const details = el(
    "details",
    {
      toggle: () => details.children.length > 1 || details.append(...worstFirst.map(alertDetails)),
    },
    el(
      "summary",
      el(
        "span.deed",
        deed(first),
        status && el("span.aside", ` answered ${status}`),
        byChild && el("span.aside", ` by ${first.get("process.name")} (pid ${pid})`),
      ),
      worstFirst.map(({ rule, count }) =>
        el(
          "span.raised",
          badge(rule.level),
          el("span", rule.title, count > 1 && ` × ${number(count)}`),
        ),
      ),
    ),
  );
  const later =
    time > facts.first &&
    (day(time) === day(facts.first) ? `+${duration(time - facts.first)}` : day(time));
  return el(
    `li.${worstFirst[0].rule.level}`,
    el(
      "time",
      time ? iso(time).slice(11, 23) : "no time",
      el("small", later || (time > 0 && day(time))),
    ),
    details,
  );
}

/** The runs of items with equal keys, each no longer than `most`. */
function runsOf(items, keyOf, most = Infinity) {
  const runs = [];
  let last;
  for (const item of items) {
    const key = keyOf(item);
    if (key === last && runs.at(-1).length < most) runs.at(-1).push(item);
    else runs.push([item]);
    last = key;
  }
  return runs;
}

function foldedEntries(entries, facts, kind) {
  const last = entries.at(-1)[0];
  const unfold = () => {
    const list = el("ol.timeline");
    item.replaceChildren(
      ...paged(list, entries, (entry) => timelineEntry(entry, facts), TIMELINE_STEP),
    );
    item.className = "unfolded";
    item.querySelector("summary").focus();
  };
  const label = `${number(entries.length)} more ${kind}, until ${moment(last.time)}`;
  const item = el("li.folded", button(label, unfold, ".plain"));
  return item;
}

function timeline(facts) {
  const entries = runsOf(facts.alerts, (alert) => alert.identity, TIMELINE_STEP);
  const rulesOf = (entry) => entry.map((alert) => alert.row[RULE]).join();
  // In a long timeline, lesser alerts must not bury those that gave the incident its level.
  const isLesser = (entry) =>
    entries.length > TIMELINE_STEP && entry.every((alert) => alert.rule.level !== facts.level);
  const single = (entry) => () => timelineEntry(entry, facts);
  const folded = (rest) => () =>
    foldedEntries(rest, facts, isLesser(rest[0]) ? "of lower levels" : "with the same rules");
  const makers = runsOf(entries, (entry) => isLesser(entry) || rulesOf(entry)).flatMap((run) =>
    run.length < FOLD_FROM
      ? run.map(single)
      : [...run.slice(0, 2).map(single), folded(run.slice(2))],
  );
  return paged(el("ol.timeline"), makers, (make) => make(), TIMELINE_STEP);
}
