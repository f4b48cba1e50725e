// What to do next, most urgent first. A step is [what, why or how].

const MAX_STEPS_OF_A_KIND = 4;

function revocation({ kind, place }) {
  if (kind === "userdata") return "User data often holds passwords, keys and join tokens.";
  if (kind === "role" && place.provider === "aws") {
    return "Revoke the role's active sessions in IAM, and search CloudTrail for calls made with it.";
  }
  return "Cut off its access until what was issued has expired, and search the cloud's audit log for its use.";
}

function rotationSteps(facts) {
  const secrets = credentialsOf(facts).filter((c) => c.kind !== "list");
  const covered = new Set(secrets.map((c) => c.url));
  const sources = new Set(facts.leaks.map((l) => l.source).filter((s) => s && !covered.has(s)));
  const steps = secrets
    .sort((a, b) => b.leaked - a.leaked || b.answered - a.answered)
    .slice(0, MAX_STEPS_OF_A_KIND)
    .map((c) => {
      const what = [c.kind === "userdata" && "every secret in ", c.name()];
      if (!c.answered) {
        return [
          ["Rotate ", what, ", unless the request failed"],
          ["No alert shows the answer. ", revocation(c)],
        ];
      }
      const why = c.leaked
        ? "Data from that answer was sent on. "
        : facts.leaks.length > 0 &&
          "Assume that they left too: a leak's alert names only one source. ";
      return [
        ["Rotate ", what],
        [why, revocation(c)],
      ];
    });
  if (secrets.length > steps.length) {
    const rest = counted(secrets.length - steps.length, "more credential path");
    steps.push([`Rotate what it asked for at ${rest}`, "The timeline has them."]);
  }
  if (sources.size) {
    steps.push([["Rotate every secret in ", series(sources)], "Treat the whole answer as stolen."]);
  }
  return steps;
}

function blockingStep(collector) {
  const { name, endpoint, leaks } = collector;
  const address = hostOf(endpoint);
  const unless = !leaks.size && ", unless you know it";
  if (collector.byDns) {
    return [
      ["Block ", code(name), " and all names below it at your resolver", unless],
      [
        "The data is in the names that were looked up. Check first whether others use that domain. ",
        collector.servers.size > 0 && [
          "The look-ups went to ",
          series(collector.servers),
          ": if that is not your resolver, block DNS to it too.",
        ],
      ],
    ];
  }
  if (collector.inside) {
    return [
      ["Block the way to ", code(endpoint), unless],
      "This collector has an internal address. Find out who runs it, and where the data went on to.",
    ];
  }
  if (collector.claimed) {
    return [
      ["Block ", code(address), " and check ", code(name), unless],
      "The sender may have forged the name: block it too if it resolves to that address. Check first whether others share the address, and search proxy, DNS and firewall logs for other hosts that went there.",
    ];
  }
  return [
    ["Block ", series([name, address].filter(Boolean)), unless],
    "Search proxy, DNS and firewall logs for other hosts that went there. Check first whether others share the address.",
  ];
}

function blockingSteps(facts) {
  const collectors = [...facts.collectors.values()]
    .filter((collector) => collector.name || collector.endpoint)
    .sort((a, b) => b.leaks.size - a.leaks.size);
  const steps = collectors.slice(0, MAX_STEPS_OF_A_KIND).map(blockingStep);
  const rest = collectors.slice(MAX_STEPS_OF_A_KIND).map((collector) => collector.label);
  if (rest.length)
    steps.push([`Check ${counted(rest.length, "more destination")}`, series(rest, code, 20)]);
  return steps;
}

function containmentStep(facts) {
  const { noun, name } = facts.subject;
  if (!["agent", "process"].includes(noun)) {
    return [
      [noun === "host" ? "Find the process on " : "Find out who is behind ", code(name)],
      "The alerts name no process. The timeline has the times and all other fields.",
    ];
  }
  const pids = [...facts.processes.values()]
    .filter((p) => p.pid && (p.acted || p === facts.agentProcess))
    .map((p) => p.pid);
  const container = facts.any("container.id");
  const where = [
    pids.length > 0 && [": pid ", series(pids)],
    container && [" in container ", code(container.slice(0, 12))],
    facts.host && [" on ", code(facts.host)],
  ];
  const origins = new Set([...facts.places.values()].map((p) => p.redirectedBy).filter(Boolean));
  if (noun === "process")
    return [["Find out why this process did it", where], "Stop it if nobody can tell."];
  return [
    ["Stop the agent", where],
    [
      pids.length > 0 && "A pid may have been reused since, so check its command first. ",
      "Keep the agent's logs, and look for planted instructions in what it read ",
      facts.first ? `before ${moment(facts.first)}` : "last",
      origins.size > 0 && [", starting with ", series(origins)],
      ".",
    ],
  ];
}

function preventionSteps(facts) {
  const raw = facts.metadata.filter((place) => place.raw);
  const unexpected = facts.internal.filter((place) => !place.expected);
  const urgent = ["critical", "high"].includes(facts.level);
  const isAgent = facts.subject.noun === "agent";
  const endpoints = (places) => series(places, (place) => code(place.endpoint));
  const reachable = urgent ? [...unexpected, ...raw] : raw;
  return [
    isAgent &&
      (urgent || raw.length > 0) &&
      reachable.length > 0 && [
        ["Keep the agent away from ", endpoints(reachable)],
        [
          "Allow it only the destinations that it needs, by firewall or proxy.",
          raw.some((place) => place.provider === "aws") && " On EC2, require IMDSv2.",
        ],
      ],
    isAgent &&
      !urgent &&
      unexpected.length > 0 && [
        ["Ask the agent's owner whether it needs ", endpoints(unexpected)],
        unexpected.some((place) => place.disguise)
          ? "It got there in disguise, so find out who supplied that address."
          : [
              "If so, declare it, as in ",
              code(`--define internal_services=${unexpected[0].endpoint}`),
              ". If not, find what sent it there.",
            ],
      ],
    facts.services.length > 0 && [
      "Declare its services, if they are yours",
      ["They then raise no alert: ", series(facts.services, (place) => code(place.declare), 8)],
    ],
  ];
}

function nextSteps(facts) {
  const urgent = ["critical", "high"].includes(facts.level);
  const steps = [
    urgent && containmentStep(facts),
    ...rotationSteps(facts),
    ...blockingSteps(facts),
    ...preventionSteps(facts),
  ].filter(Boolean);
  if (steps.length) return steps;
  return [
    [
      "Check that this is expected",
      ["If it is, ", code("strayflow learn"), " proposes an exception from these alerts."],
    ],
  ];
}
