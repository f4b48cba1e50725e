// The picture: internal sources, the agent and collectors, with each proven leak drawn through.

const MAX_NODES = 4; // on each side
const NODE_HEIGHT = 66;
const LETTER_WIDTH = 7.9; // of the node's name; the smaller lines are narrower

function sourceNode(place) {
  const obtained = [...place.credentials].find(([, answered]) => answered)?.[0];
  const url = place.leaked ?? obtained ?? [...place.urls].at(-1);
  const connected = place.reached || place.states.has("established");
  const contact = place.urls.size ? "asked" : connected ? "reached" : "tried";
  let kind = `Internal${place.class ? `, ${place.class}` : ""}`;
  if (place.declare) kind = `Undeclared ${serviceName(place.service)}`;
  if (place.provider) kind = `${cloudName(place.provider)} metadata`;
  return {
    kind,
    name: place.endpoint,
    detail: url ? pathOf(url) : [...place.states].join(", "),
    flow: place.leaked ? "leak" : obtained ? "answer" : "contact",
    label: place.leaked ? "data" : obtained ? "answered" : contact,
  };
}

function collectorNode(collector) {
  const leaks = [...collector.leaks.values()];
  const bytes = leaks.reduce((sum, leak) => sum + leak.bytes, 0);
  const encodings = new Set(
    leaks.length ? leaks.flatMap((l) => [...l.encodings]) : collector.encodings,
  );
  return {
    kind: leaks.length ? "Collector" : "Possible collector",
    name: collector.label,
    detail: collector.byDns ? "through DNS" : collector.name && collector.endpoint,
    flow: leaks.length ? "leak" : "suspect",
    label: leaks.length ? counted(bytes, "byte") : "encoded",
    note: [...encodings].join(", "),
  };
}

/** The nodes that matter most, and one for all the rest. */
function fewNodes(nodes) {
  const order = ["leak", "answer", "suspect", "contact"];
  nodes.sort((a, b) => order.indexOf(a.flow) - order.indexOf(b.flow));
  if (nodes.length <= MAX_NODES) return nodes;
  const rest = nodes.slice(MAX_NODES - 1);
  const flow = rest.at(-1).flow;
  return [
    ...nodes.slice(0, MAX_NODES - 1),
    { kind: "Others", name: `${number(rest.length)} more`, flow },
  ];
}

function drawNode(node) {
  const letters = (node.width - 24) / LETTER_WIDTH;
  const line = (style, y, text, most) =>
    text && svg("text", { class: style, x: 12, y }, shorten(text, Math.floor(most)));
  const top = node.detail ? 19 : 27;
  return svg(
    "g",
    { class: `node ${node.flow}`, transform: `translate(${node.x} ${node.y})` },
    svg("title", {}, [node.kind, node.name, node.detail].filter(Boolean).join("\n")),
    svg("rect", { width: node.width, height: NODE_HEIGHT, rx: 9 }),
    line("kind", top, capital(node.kind), letters * 1.15),
    line("name", top + 19, node.name, letters),
    line("detail", top + 36, node.detail, letters * 1.13),
  );
}

/** `heading` is 1 if the arrow's tip points right, and -1 if left. */
function drawArrow(flow, path, [x, y], heading) {
  const size = flow === "leak" ? 7 : 4.5;
  return svg(
    "g",
    { class: `edge ${flow}` },
    svg("path", { class: "line", d: path }),
    svg("path", { class: "tip", d: `M${x} ${y}l${-heading * size * 1.6} ${-size}v${2 * size}z` }),
  );
}

/** Data flows from a source that answered; otherwise the arrow is the agent's request. */
const pointsAtAgent = (node) => node.isSource && ["leak", "answer"].includes(node.flow);

function edgeAcross(node, agent, offset) {
  const outer = [node.isSource ? node.x + node.width : node.x, node.y + NODE_HEIGHT / 2];
  const inner = [
    node.isSource ? agent.x : agent.x + agent.width,
    agent.y + NODE_HEIGHT / 2 + offset,
  ];
  const [from, to] = pointsAtAgent(node) ? [outer, inner] : [inner, outer];
  const heading = Math.sign(to[0] - from[0]);
  const middle = (from[0] + to[0]) / 2;
  const end = to[0] - heading * 7;
  const path = `M${from}C${middle} ${from[1]} ${middle - heading * 8} ${to[1]} ${end} ${to[1]}`;
  const place = node.isSource ? { x: outer[0] + 10 } : { x: outer[0] - 16, "text-anchor": "end" };
  const above = outer[1] <= inner[1];
  const text = (words, y) =>
    words && svg("text", { class: `label ${node.flow}`, y, ...place }, shorten(words, 14));
  return [
    drawArrow(node.flow, path, to, heading),
    text(node.label, outer[1] + (above ? -9 : 18)),
    outer[1] === inner[1] && text(node.note, outer[1] + 19),
  ];
}

function drawAcross(sources, agent, collectors) {
  const [width, gap, top] = [900, 14, 26];
  const rows = Math.max(sources.length, collectors.length, 1);
  const stack = (nodes, x, nodeWidth) =>
    nodes.forEach((node, i) => {
      const y = top + (i + (rows - nodes.length) / 2) * (NODE_HEIGHT + gap);
      Object.assign(node, { x, y, width: nodeWidth });
    });
  stack(sources, 1, 250);
  stack([agent], 350, 200);
  stack(collectors, width - 231, 230);
  const edges = (nodes) =>
    nodes.map((node, i) => edgeAcross(node, agent, (i - (nodes.length - 1) / 2) * 15));
  const heading = (x, text) => svg("text", { class: "column", x, y: 13 }, text);
  const absent = (x, text) => svg("text", { class: "absent", x, y: agent.y + 37 }, text);
  return svg(
    "svg",
    {
      class: "across",
      viewBox: `0 0 ${width} ${top + rows * (NODE_HEIGHT + gap) - gap + 2}`,
      "aria-hidden": true,
    },
    heading(2, "Inside"),
    heading(width - 230, "Sent to"),
    sources.length ? edges(sources) : absent(2, "No internal source in the alerts"),
    collectors.length ? edges(collectors) : absent(width - 230, "No collector in the alerts"),
    [...sources, agent, ...collectors].map(drawNode),
  );
}

/** For a narrow screen: one column, with the arrows beside it. */
function drawDown(sources, agent, collectors) {
  const [width, left, gap] = [330, 46, 14];
  const nodes = [...sources, agent, ...collectors];
  nodes.forEach((node, i) =>
    Object.assign(node, { x: left, y: 1 + i * (NODE_HEIGHT + gap), width: width - left - 1 }),
  );
  const edges = [...sources, ...collectors].reverse().map((node) => {
    const outer = node.y + NODE_HEIGHT / 2;
    // The farther a node, the nearer to the agent's middle its arrow ends, so that none cross.
    const away = (node.y - agent.y) / (NODE_HEIGHT + gap);
    const inner =
      agent.y + NODE_HEIGHT / 2 + Math.sign(away) * Math.max(5, 38 - Math.abs(away) * 14);
    const [from, to] = pointsAtAgent(node) ? [outer, inner] : [inner, outer];
    const x = left - 20 - Math.min(22, Math.abs(to - from) / 12);
    const turn = Math.sign(to - from) * 9;
    const path = `M${left} ${from}H${x + 9}q-9 0 -9 ${turn}V${to - turn}q0 ${turn} 9 ${turn}H${left - 7}`;
    return drawArrow(node.flow, path, [left, to], 1);
  });
  const labelled = (node) =>
    node.label ? { ...node, kind: `${node.kind} · ${node.label}` } : node;
  return svg(
    "svg",
    {
      class: "down",
      viewBox: `0 0 ${width} ${nodes.length * (NODE_HEIGHT + gap) - gap + 2}`,
      "aria-hidden": true,
    },
    edges,
    nodes.map(labelled).map(drawNode),
  );
}

const FLOW_NAMES = {
  leak: "Proven leak",
  answer: "Credential path answered",
  suspect: "Encoded data, origin unproven",
  contact: "Request or attempt",
};

/** Nothing if the alerts name no other end. */
function picture(facts) {
  const sources = fewNodes([...facts.places.values()].map(sourceNode));
  const collectors = fewNodes([
    ...[...facts.collectors.values()].map(collectorNode),
    ...[...facts.others].map((name) => ({ kind: "Destination", name, flow: "contact" })),
  ]);
  if (!sources.length && !collectors.length) return undefined;
  for (const node of sources) node.isSource = true;
  const agent = {
    ...facts.subject,
    detail: facts.subject.noun !== "host" && facts.host,
    flow: "subject",
  };
  const flows = new Set([...sources, ...collectors].map((node) => node.flow));
  const describe = (nodes) =>
    nodes.map((n) => `${n.name} (${FLOW_NAMES[n.flow]})`).join(", ") || "none";
  const label = `Inside: ${describe(sources)}. Sent to: ${describe(collectors)}.`;
  return el(
    "figure.card",
    el(
      "div",
      { role: "img", "aria-label": label },
      drawAcross(sources, agent, collectors),
      drawDown(sources, agent, collectors),
    ),
    el(
      "figcaption",
      Object.keys(FLOW_NAMES)
        .filter((flow) => flows.has(flow))
        .map((flow) => el(`span.${flow}`, FLOW_NAMES[flow])),
    ),
  );
}
