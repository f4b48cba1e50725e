// The alerts, as report_book.c writes them. Only what is on view is unpacked.

const DATA = JSON.parse(byId("data").textContent);
byId("data").remove();

const LEVELS = ["critical", "high", "medium", "low", "informational"];
const [RULE, HOST, COUNT, TIME, VALUES, EVIDENCE] = [0, 1, 2, 3, 4, 5];
const NAME_NUMBERS = new Map(DATA.names.map((name, i) => [name, i]));

/** Characters without width would let one name pass for another. */
function visible(text) {
  return text.replace(
    /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu,
    (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`,
  );
}

DATA.hosts = DATA.hosts.map(visible);
for (const rule of DATA.rules) {
  for (const key of ["title", "id", "author", "description"]) rule[key] = visible(rule[key]);
  rule.description = rule.description.replaceAll("\\x0a", " ");
  rule.tags = rule.tags.map(visible);
}

class Observation {
  constructor(time, values) {
    this.time = time;
    this.values = values;
  }

  /** The field's value, or "". */
  get(name) {
    const wanted = NAME_NUMBERS.get(name);
    if (wanted === undefined) return "";
    for (const value of this.values) {
      if (DATA.nameOf[value] === wanted) return visible(DATA.values[value]);
    }
    return "";
  }

  own(name) {
    return this.get(`strayflow.${name}`);
  }

  get fields() {
    return this.values.map((v) => [DATA.names[DATA.nameOf[v]], DATA.values[v]].map(visible));
  }

  get action() {
    return this.get("event.action");
  }

  get url() {
    return this.get("url.full") || this.get("url.original");
  }

  /** Where it really went. A look-up's peer is only a resolver. */
  get endpoint() {
    if (this.action === "dns") return "";
    const [ip, port] = [this.get("destination.ip"), this.get("destination.port")];
    const peer = ip && port ? `${ip.includes(":") ? `[${ip}]` : ip}:${port}` : ip;
    return this.own("target.endpoint") || peer || this.get("url.domain");
  }

  /** Equal for the alerts that one request, look-up or record raised. */
  get identity() {
    const parts = ["strayflow.record", "log.file.path", "source.port", "dns.question.name"];
    return [this.time, this.action, this.url, ...parts.map((name) => this.get(name))].join("\n");
  }
}

class Alert extends Observation {
  constructor(row) {
    super(row[TIME], row[VALUES]);
    this.row = row;
    this.rule = DATA.rules[row[RULE]];
    this.count = row[COUNT];
  }

  tagged(name) {
    return this.rule.tags.includes(`strayflow.${name}`);
  }

  get evidence() {
    return this.row.slice(EVIDENCE).map(([time, values]) => new Observation(time, values));
  }
}

const RULE_RANKS = DATA.rules.map((rule) => LEVELS.indexOf(rule.level));

/** Of each incident, its place in LEVELS. */
const RANKS = DATA.incidents.map((rows) =>
  rows.reduce((worst, row) => Math.min(worst, RULE_RANKS[row[RULE]]), LEVELS.length),
);

/** A test of whether any of an alert's values, its host or its rule holds the text. */
function searchFor(text) {
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const values = DATA.values.map((value) => pattern.test(value));
  const hosts = DATA.hosts.map((host) => pattern.test(host));
  const rules = DATA.rules.map((r) => [r.title, r.id, ...r.tags].some((s) => pattern.test(s)));
  return (row) => hosts[row[HOST]] || rules[row[RULE]] || row[VALUES].some((v) => values[v]);
}

/** The numbers of the incidents that pass, whatever their level. */
function findIncidents({ host, rule, text }) {
  const hasText = text && searchFor(text);
  const hasRule = (row) => DATA.rules[row[RULE]].title === rule;
  const found = [];
  DATA.incidents.forEach((rows, i) => {
    if (host !== "" && rows[0][HOST] !== Number(host)) return;
    if ((!rule || rows.some(hasRule)) && (!text || rows.some(hasText))) found.push(i);
  });
  return found;
}
