// What the alerts of one incident show. The words, the picture and the steps all come from here.

function ensure(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

const hostOf = (endpoint) => endpoint.replace(/^\[([^\]]*)\](:\d+)?$|^([^:]*):\d+$/, "$1$3");
const pathOf = (url) => url.replace(/^\w+:\/\/[^/]*/, "");
const withoutQuery = (url) => url.split("?")[0];

function endpointOf(url) {
  const [, scheme, authority] = url.match(/^(?:(\w+):\/\/)?([^/]*)/);
  return /:\d+$/.test(authority) || !scheme
    ? authority
    : `${authority}:${scheme === "https" ? 443 : 80}`;
}

/** As the sensor judged it and a server reads it: "/a/../%62" is "/b". */
function plainPath(url) {
  const path = pathOf(url).replace(/%([2-7][\da-f])/gi, (escape, hex) =>
    hex.toLowerCase() === "7f" ? escape : String.fromCharCode(parseInt(hex, 16)),
  );
  const kept = [];
  for (const segment of path.split("/")) {
    if (segment === "..") kept.pop();
    else if (segment && segment !== ".") kept.push(segment);
  }
  return `/${kept.join("/")}`;
}

const PUBLIC_SUFFIX = /^(?:(?:com?|net?|org?|gov|edu|ac)\.\w\w|[^.]*)$/i;
const looksLikeData = (label) => MARKER.test(label) || /^(?=.*\d)[\w=+]{24,}$/.test(label);

/**
 * The part of a name that stays the same while its first labels carry data. It is to be blocked,
 * so it is never wider than the name shows, and never a suffix such as co.uk.
 */
function zoneOf(name) {
  const labels = name.replace(/\.$/, "").split(".");
  let first = Math.max(labels.findLastIndex(looksLikeData) + 1, 1);
  while (first > 0 && PUBLIC_SUFFIX.test(labels.slice(first).join("."))) first--;
  return labels.slice(first).join(".");
}

/** By the same order of fields as subject_of() in report_book.c. */
function subjectOf(alert, host) {
  const program = alert.get("process.command_line") || alert.get("process.executable");
  const [framework, pid] = [alert.own("agent.framework"), alert.get("process.pid")];
  if (alert.own("agent.id")) {
    const kind = framework ? `agent (${framework})` : "agent";
    return { noun: "agent", kind, name: alert.own("agent.command_line") || program || kind };
  }
  if (pid || alert.get("process.entity_id") || alert.get("process.executable")) {
    return { noun: "process", kind: "process", name: program || `pid ${pid || "unknown"}` };
  }
  const source = alert.get("source.ip");
  if (source && (alert.own("format") || !host)) {
    return { noun: "client", kind: "client, process unknown", name: source };
  }
  if (host) return { noun: "host", kind: "host, process unknown", name: host };
  return { noun: "input", kind: "input", name: alert.get("log.file.path") || "unknown" };
}

function placeAt(facts, endpoint) {
  return ensure(facts.places, endpoint, () => ({
    endpoint,
    urls: new Set(),
    states: new Set(),
    credentials: new Map(), // URL: whether it was answered with success
  }));
}

function noteMetadata(place, seen) {
  const provider = seen.own("metadata.provider");
  if (provider !== "unknown" || !place.provider) place.provider = provider;
  place.reached ||= ["reached", "answered"].includes(seen.own("metadata.outcome"));
  if (seen.own("metadata.client") !== "raw") {
    place.client = seen.own("metadata.client");
    return;
  }
  place.raw = true;
  if (seen.own("metadata.credentials") !== "true") return;
  const url = withoutQuery(seen.url);
  const answered = seen.get("http.response.status_code").startsWith("2");
  place.credentials.set(url, answered || Boolean(place.credentials.get(url)));
}

function notePlace(facts, seen) {
  const place = placeAt(facts, seen.endpoint);
  place.class = seen.own("target.class");
  if (seen.url) place.urls.add(withoutQuery(seen.url));
  if (seen.own("connection.state")) place.states.add(seen.own("connection.state"));
  place.proxied ||= Boolean(seen.own("target.proxied"));
  place.declare ||= seen.own("service.declare_with");
  place.expected ||=
    seen.own("service.expected") === "declared" || seen.own("service.kind") === "resolver";
  place.service ||= seen.own("service.kind");
  if (seen.own("target.disguise")) {
    place.disguise = seen.own("target.disguise");
    place.askedAs = seen.get("url.domain") || seen.get("destination.domain");
    place.redirectedBy = seen.own("target.redirected_by");
  }
  if (seen.own("metadata.provider")) noteMetadata(place, seen);
}

function noteCollector(facts, seen) {
  const names = ["dns.question.name", "url.domain", "tls.client.server_name", "destination.domain"];
  let { endpoint } = seen;
  let name = names.map((field) => seen.get(field)).find(Boolean) ?? "";
  const inName = [seen.own("leak.place"), seen.own("encoded.place")].includes("name");
  if (inName || MARKER.test(name) || seen.action === "dns") {
    if (endpoint.startsWith(`${name}:`)) endpoint = ""; // a proxy was given only the name
    name = zoneOf(name);
  }
  if (name === hostOf(endpoint)) name = "";
  const collector = ensure(facts.collectors, `${endpoint} ${name}`, () => ({
    label: name || endpoint || "an unknown destination",
    name,
    endpoint,
    byDns: seen.action === "dns",
    inside: !["", "public"].includes(seen.own("target.class")),
    leaks: new Map(), // by the source's URL
    encodings: new Set(),
    servers: new Set(), // that its look-ups went to
  }));
  // With a proxy the name chose the address. Without, a Host header or SNI can say anything.
  collector.claimed ||= Boolean(name && endpoint) && !seen.own("target.proxied");
  if (collector.byDns && seen.get("destination.ip")) {
    collector.servers.add(seen.get("destination.ip"));
  }
  if (seen.own("encoded.encoding")) collector.encodings.add(seen.own("encoded.encoding"));
  if (!seen.own("leak.bytes")) return;
  const source = seen.own("leak.source");
  const leak = ensure(collector.leaks, source, () => ({
    source,
    collector,
    messages: new Map(),
    encodings: new Set(),
    parts: new Set(),
  }));
  leak.messages.set(seen.identity, Number(seen.own("leak.bytes")));
  leak.repeated ||= seen.count > 1;
  leak.encodings.add(seen.own("leak.encoding"));
  leak.parts.add(seen.own("leak.place"));
}

function noteProcess(facts, seen, prefix) {
  const [id, pid, executable, command] = ["entity_id", "pid", "executable", "command_line"].map(
    (name) => seen.get(`${prefix}.${name}`),
  );
  if (!id && !pid && !executable) return undefined;
  const process = ensure(facts.processes, id || `${pid} ${executable}`, () => ({ id, pid }));
  process.executable ||= executable;
  process.command ||= command;
  return process;
}

function noteLineage(facts, seen) {
  const parent = noteProcess(facts, seen, "process.parent");
  const process = noteProcess(facts, seen, "process");
  if (!process) return;
  process.acted = true;
  process.parent ??= parent;
  process.user ||= seen.get("user.name") || (seen.get("user.id") && `uid ${seen.get("user.id")}`);
}

function note(facts, seen, exfiltrates) {
  noteLineage(facts, seen);
  if (seen.time) facts.first = Math.min(facts.first || seen.time, seen.time);
  if (seen.get("network.direction") === "ingress") {
    facts.callers.add(seen.get("source.ip") || "an unknown client");
    if (seen.url) facts.served.add(withoutQuery(seen.url));
    return;
  }
  if (exfiltrates || seen.own("leak.bytes") || seen.own("encoded.encoding")) {
    noteCollector(facts, seen);
    if (!seen.own("metadata.provider")) return;
  }
  if (seen.action === "dns") {
    if (seen.own("metadata.provider")) facts.lookups.add(seen.get("dns.question.name"));
  } else if (seen.own("metadata.provider") || !["", "public"].includes(seen.own("target.class"))) {
    notePlace(facts, seen);
  } else if (seen.endpoint) {
    facts.others.add(seen.get("destination.domain") || seen.get("url.domain") || seen.endpoint);
  }
}

/** A leak proves that its source answered, even if no alert tells of that request. */
function linkLeaks(facts) {
  const byUrl = new Map();
  for (const place of facts.places.values()) for (const url of place.urls) byUrl.set(url, place);
  facts.leaks = [...facts.collectors.values()].flatMap((c) => [...c.leaks.values()]);
  for (const leak of facts.leaks) {
    leak.bytes = [...leak.messages.values()].reduce((sum, bytes) => sum + bytes, 0);
    if (!leak.source) continue;
    const place = byUrl.get(leak.source) ?? placeAt(facts, endpointOf(leak.source));
    place.leaked ??= leak.source;
    place.urls.add(leak.source);
    if (place.credentials.has(leak.source)) place.credentials.set(leak.source, true);
    leak.place = place;
  }
}

function isTold(alert) {
  if (alert.get("network.direction") === "ingress") return false;
  if (alert.own("correlation.type")) return alert.tagged("chain") || alert.tagged("scan");
  return alert.rule.tags.some((tag) => tag.startsWith("strayflow."));
}

function gatherFacts(index) {
  const rows = DATA.incidents[index];
  const alerts = rows.map((row) => new Alert(row));
  const host = DATA.hosts[rows[0][HOST]];
  const facts = {
    index,
    alerts,
    host,
    level: LEVELS[RANKS[index]],
    subject: subjectOf(alerts[0], host),
    first: 0,
    last: alerts.at(-1).time,
    places: new Map(),
    collectors: new Map(),
    processes: new Map(),
    rules: new Map(), // to the number of times that each matched
    lookups: new Set(),
    others: new Set(),
    callers: new Set(),
    served: new Set(),
    untold: new Set(), // rules whose point no sentence of the story makes
    any: (name) => alerts.find((alert) => alert.get(name))?.get(name) ?? "",
  };
  const agent = alerts[0].own("agent.id");
  for (const alert of alerts) {
    facts.rules.set(alert.rule, (facts.rules.get(alert.rule) ?? 0) + alert.count);
    facts.scanned ||= alert.tagged("scan");
    if (!isTold(alert)) facts.untold.add(alert.rule);
    // A correlation's evidence may be of other agents, whose deeds are not this one's.
    for (const seen of alert.evidence) {
      if (agent && seen.own("agent.id") === agent) note(facts, seen, false);
    }
    note(facts, alert, alert.tagged("exfiltration"));
  }
  linkLeaks(facts);
  const places = [...facts.places.values()];
  facts.metadata = places.filter((place) => place.provider);
  facts.services = places.filter((place) => !place.provider && place.declare && !place.leaked);
  facts.internal = places.filter((place) => !place.provider && (!place.declare || place.leaked));
  facts.suspects = [...facts.collectors.values()].filter((c) => !c.leaks.size);
  const processes = [...facts.processes.values()];
  const command = facts.any("strayflow.agent.command_line");
  facts.agentProcess =
    processes.find((process) => agent && process.id === agent) ??
    processes.find((process) => command && process.command === command);
  facts.worstRule = [...facts.rules.keys()].find((rule) => rule.level === facts.level);
  return facts;
}

const KNOWN_FACTS = new Map();
const factsOf = (index) => ensure(KNOWN_FACTS, index, () => gatherFacts(index));
