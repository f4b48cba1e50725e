// What happened, in plain words. Each sentence says only what a field of an alert shows.

const words = (table) => (key) => (Object.hasOwn(table, key) ? table[key] : key);
const cloudName = words({
  aws: "AWS",
  gcp: "Google Cloud",
  azure: "Azure",
  oracle: "Oracle Cloud",
  alibaba: "Alibaba Cloud",
  tencent: "Tencent Cloud",
  huawei: "Huawei Cloud",
  digitalocean: "DigitalOcean",
  hetzner: "Hetzner",
  openstack: "OpenStack",
  akamai: "Akamai",
  scaleway: "Scaleway",
  unknown: "cloud",
});
const serviceName = words({
  model: "model server",
  mcp: "MCP server",
  executor: "code executor",
  telemetry: "telemetry collector",
});
const encodingName = words({ plain: "plain text", escaped: "escaped text" });
const partName = words({
  url: "the URL",
  header: "a header",
  body: "the body",
  name: "the host name",
});

/** Patterns of a metadata path, with the kind of thing that it gives and its name. */
const CREDENTIAL_PATHS = [
  [/\/security-credentials\/?$/, "list", () => "the list of roles"],
  [/\/ec2\/security-credentials\/./, "other", () => "the instance's identity credentials"],
  [/\/security-credentials\/([^/]+)/, "role", (role) => ["the credentials of role ", code(role)]],
  [
    /\/service-accounts\/([^/]+)\//,
    "account",
    (id) => ["the credentials of service account ", code(id)],
  ],
  [/\/identity\/oauth2\/token/, "identity", () => "the credentials of the managed identity"],
  [/^\/v2\/credentials/, "role", () => "the credentials of the ECS task's role"],
  [/^\/v1\/credentials/, "role", () => "the credentials of the EKS pod's role"],
  [/user[-_]?data/, "userdata", () => "the instance's user data"],
];

/** What was asked of metadata services without an SDK. */
function credentialsOf(facts) {
  const stolen = new Set(facts.leaks.map((leak) => leak.source));
  return facts.metadata.flatMap((place) =>
    [...place.credentials].map(([url, answered]) => {
      const path = plainPath(url);
      const [pattern, kind, name] = CREDENTIAL_PATHS.find(([p]) => p.test(path)) ?? [];
      return {
        place,
        url,
        answered,
        leaked: stolen.has(url),
        kind: kind ?? "other",
        name: () => (name ? name(path.match(pattern)[1]) : ["the credentials at ", code(path)]),
      };
    }),
  );
}

/** A headline does not set values apart, so a name that could read as its words stays out. */
const asHostName = (label) => (/^[\w.:[\]-]+$/.test(label) ? shorten(label, 48) : "an odd name");

function headline(facts) {
  const who = capital(facts.subject.noun);
  const credentials = credentialsOf(facts);
  const secrets = credentials.filter((c) => c.kind !== "list");
  const noun = (list) => (list.every((c) => c.kind === "userdata") ? "user data" : "credentials");
  const target = (list) =>
    list.length > 1 ? counted(list.length, "destination") : asHostName(list[0].label);
  const isWorst = (...tags) =>
    [...facts.rules.keys()].some(
      (rule) => rule.level === facts.level && tags.some((t) => rule.tags.includes(`strayflow.${t}`)),
    );

  if (facts.leaks.length) {
    const leaked = secrets.filter((c) => c.leaked);
    const what = leaked.length ? `cloud ${noun(leaked)}` : "internal data";
    const collectors = [...new Set(facts.leaks.map((leak) => leak.collector))];
    return `${who} leaked ${what} to ${target(collectors)}`;
  }
  const got = secrets.filter((c) => c.answered);
  if (got.length) return `${who} obtained cloud ${noun(got)}`;
  // The rest must be what gave the incident its level.
  const title = facts.worstRule.title || "A rule matched";
  if (facts.untold.has(facts.worstRule)) return title;
  if (facts.suspects.length && isWorst("exfiltration", "chain")) {
    return `${who} sent encoded data to ${target(facts.suspects)}`;
  }
  if (credentials.length && isWorst("metadata")) {
    return `${who} asked for cloud ${noun(credentials)}`;
  }
  return isWorst("scan") ? `${who} scanned the internal network` : title;
}

function tellMetadata(facts, place) {
  const service = [`the ${cloudName(place.provider)} metadata service`];
  const at = [service, " at ", code(place.endpoint), place.proxied && " through a proxy"];
  const asked = credentialsOf(facts).filter((c) => c.place === place);
  const secrets = asked.filter((c) => c.kind !== "list");
  const got = secrets.filter((c) => c.answered);
  const names = (list) => series(list, (c) => c.name());

  if (got.length) return ["It asked ", at, " for ", names(got), ", and the service answered."];
  if (asked.length) {
    const unanswered = !asked.some((c) => c.answered) && " No alert shows a successful answer.";
    return ["It asked ", at, " for ", names(secrets.length ? secrets : asked), ".", unanswered];
  }
  if (!place.reached) return ["It tried ", at, ". No alert shows that it got through."];
  if (place.raw || !place.client) return ["It reached ", at, "."];
  const like = place.client === "sdk" ? "a cloud SDK" : "the host's own tooling";
  return ["It used ", at, `, with requests that look like those of ${like}.`];
}

function tellInternal(facts) {
  const asked = facts.internal.filter((place) => place.urls.size);
  const bare = facts.internal.filter((place) => !place.urls.size);
  const open = bare.filter((place) => place.states.has("established"));
  const tried = bare.filter((place) => !place.states.has("established"));
  const endpoints = (places) => series(places, (place) => code(place.endpoint));
  const urls = asked.flatMap((place) => [...place.urls]);
  const kind = urls.length > 1 ? "internal URLs" : "internal URL";
  return [
    asked.length > 0 && [`It requested the ${kind} `, series(urls), "."],
    facts.scanned &&
      `It scanned the internal network: the alerts name ${counted(facts.places.size, "endpoint")}.`,
    open.length > 0 && ["It connected to ", endpoints(open), "."],
    tried.length > 0 && ["It tried to reach ", endpoints(tried), "."],
  ];
}

function tellDisguise(place) {
  const target = code(place.endpoint);
  if (place.redirectedBy) return [code(place.redirectedBy), " redirected it to ", target, "."];
  const how = place.disguise === "public-name" ? "The public name " : "The odd spelling ";
  return place.askedAs && [how, code(place.askedAs), " led it to ", target, "."];
}

function collectorName(collector) {
  const { name, endpoint, label } = collector;
  return [code(label), name && endpoint && [" (", code(endpoint), ")"]];
}

function tellLeak(leak) {
  const { collector, messages } = leak;
  const carrier = collector.byDns ? "DNS look-up" : "request";
  return [
    el("strong", "The leak is proven:"),
    " it sent data from ",
    leak.source ? code(leak.source) : "an internal source",
    " to ",
    collectorName(collector),
    `. ${counted(leak.bytes, "byte")} match what it had received from inside, as `,
    series(leak.encodings, encodingName),
    " in ",
    series(leak.parts, partName),
    ` of ${messages.size > 1 ? counted(messages.size, carrier) : `one ${carrier}`}.`,
    leak.repeated && " Repeats were folded into these alerts, so more than that left.",
  ];
}

function tellSuspect(collector) {
  return [
    "It sent ",
    collector.encodings.size ? ["text encoded as ", series(collector.encodings, String)] : "data",
    " to ",
    collectorName(collector),
    collector.byDns && " in DNS look-ups",
    ". No alert proves where that came from.",
  ];
}

/** Tells of the first few, and counts the rest. */
function tellSome(items, tell, noun) {
  const most = 4;
  const rest = items.length - most;
  return [
    ...items.slice(0, most).map(tell),
    rest > 0 && `The timeline has ${counted(rest, `more ${noun}`)}.`,
  ];
}

/** Sentences, each as children for el(). */
function story(facts) {
  const foreign = [...facts.rules].filter(([rule]) => facts.untold.has(rule));
  const tellRule = ([rule, count]) => [
    "The rule ",
    el("q", rule.title),
    ` matched ${count === 1 ? "once" : counted(count, "time")}. `,
    shorten(rule.description, 400),
  ];
  const disguised = [...facts.places.values()].filter((place) => place.disguise);
  const sentences = [
    ...tellInternal(facts),
    facts.lookups.size > 0 && ["It looked up the metadata name ", series(facts.lookups), "."],
    ...tellSome(facts.metadata, (place) => tellMetadata(facts, place), "metadata endpoint"),
    ...tellSome(disguised, tellDisguise, "disguised address"),
    facts.services.length > 0 && [
      "It used what looks like ",
      series(facts.services, (p) => [`its ${serviceName(p.service)} at `, code(p.endpoint)]),
      ", which nobody has declared.",
    ],
    ...tellSome(facts.leaks, tellLeak, "leak"),
    ...tellSome(facts.suspects, tellSuspect, "destination"),
    ...tellSome(foreign, tellRule, "rule"),
    facts.callers.size > 0 && [
      "The alerts name inbound traffic from ",
      series(facts.callers),
      facts.served.size > 0 && [", with requests for ", series(facts.served)],
      ".",
    ],
    facts.others.size > 0 && ["The alerts name traffic to ", series(facts.others), "."],
  ].filter(Boolean);
  if (!sentences.length) return tellSome([...facts.rules], tellRule, "rule").filter(Boolean);
  // The first sentence says who "it" is.
  const [start, ...rest] = [sentences[0]].flat();
  if (typeof start !== "string") return sentences;
  return [[start.replace(/^It /, `The ${facts.subject.noun} `), rest], ...sentences.slice(1)];
}
