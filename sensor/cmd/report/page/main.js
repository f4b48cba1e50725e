// The list of incidents, its filters and the keys.

const LIST_STEP = 50;
const MAX_CHOICES = 1000; // of a drop-down list; the search finds the rest
const MAX_PRINTED = 100;
const view = { levels: new Set(), matching: [], listed: 0, open: -1 };

function listItem(index) {
  const facts = factsOf(index);
  const { subject, host } = facts;
  const choose = () => {
    openIncident(index);
    document.body.classList.add("reading");
    if (!byId("incidents").offsetParent) byId("detail").focus();
  };
  return el(
    "li",
    el(
      `button.${facts.level}`,
      { type: "button", id: `incident-${index + 1}`, tabindex: -1, click: choose },
      el("span.line", badge(facts.level), el("span.muted", facts.first ? moment(facts.first) : "")),
      el("strong", shorten(headline(facts), 100)),
      el("span.who", shorten(subject.name, 80)),
      el(
        "span.muted",
        [subject.noun !== "host" && shorten(host, 40), counted(facts.alerts.length, "alert")]
          .filter(Boolean)
          .join(" · "),
      ),
    ),
  );
}

function listMore() {
  const next = view.matching.slice(view.listed, view.listed + LIST_STEP);
  view.listed += next.length;
  byId("list").append(...next.map(listItem));
  byId("more").hidden = view.listed >= view.matching.length;
  return next[0];
}

const itemOf = (index) => byId(`incident-${index + 1}`);

/** Only the open incident's item is a stop for Tab; the arrow keys reach the others. */
function openIncident(index) {
  itemOf(view.open)?.removeAttribute("aria-current");
  itemOf(view.open)?.setAttribute("tabindex", -1);
  view.open = index;
  fill(itemOf(index), { "aria-current": true, tabindex: 0 }, []);
  const back = () => {
    document.body.classList.remove("reading");
    itemOf(index).focus();
  };
  byId("detail").replaceChildren(button("← Incidents", back, ".back"), incidentView(index));
  scrollTo(0, Math.min(scrollY, byId("detail").offsetTop - 16));
}

function showNothing(title, text) {
  view.open = -1;
  byId("detail").replaceChildren(el("div.empty", el("h2", title), el("p", text)));
}

function applyFilters() {
  const filter = {
    host: byId("host").value,
    rule: byId("rule").value,
    text: byId("search").value.trim(),
  };
  const found = findIncidents(filter);
  const totals = LEVELS.map(() => 0);
  for (const index of found) totals[RANKS[index]]++;
  for (const control of byId("levels").children) {
    const rank = Number(control.value);
    control.setAttribute("aria-pressed", view.levels.has(rank));
    control.lastChild.textContent = number(totals[rank]);
  }
  view.matching = view.levels.size ? found.filter((index) => view.levels.has(RANKS[index])) : found;
  view.listed = 0;
  const filtered = view.levels.size > 0 || Object.values(filter).some(Boolean);
  const all = counted(DATA.incidents.length, "incident");
  byId("matching").textContent = filtered
    ? `${number(view.matching.length)} of ${all}`
    : all + (found.length > 1 ? ", worst first" : "");
  byId("print-all").hidden = view.matching.length < 2;
  byId("reset").hidden = !filtered;
  byId("list").replaceChildren();
  listMore();
  if (view.matching.length) openIncident(itemOf(view.open) ? view.open : view.matching[0]);
  else showNothing("No incident matches", "Clear the filters to see them all.");
}

function clearFilters() {
  view.levels.clear();
  for (const id of ["host", "rule", "search"]) byId(id).value = "";
  applyFilters();
  byId("search").focus();
}

/** All that pass the filters, each from a new sheet. */
function printAll() {
  const chosen = view.matching.slice(0, MAX_PRINTED);
  const all = counted(DATA.incidents.length, "incident");
  byId("printout").replaceChildren(
    el("p", `This printout has ${number(chosen.length)} of ${all}, worst first.`),
    ...chosen.map(incidentView),
  );
  print();
}

function addChoices(select, choices) {
  choices.sort(([, a], [, b]) => (a > b) - (a < b));
  const options = choices
    .slice(0, MAX_CHOICES)
    .map(([value, name]) => new Option(shorten(name, 70), value));
  if (choices.length > MAX_CHOICES)
    options.push(el("option", { disabled: "" }, "Search finds the others"));
  select.append(...options);
  select.addEventListener("change", applyFilters);
}

function setUpFilters() {
  LEVELS.forEach((level, rank) => {
    if (level === "informational" && !RANKS.includes(rank)) return;
    const click = () => {
      if (!view.levels.delete(rank)) view.levels.add(rank);
      applyFilters();
    };
    byId("levels").append(
      el(`button.${level}`, { type: "button", value: rank, click }, capital(level), el("b")),
    );
  });
  const titles = new Set(DATA.rules.map((rule) => rule.title).filter(Boolean));
  addChoices(
    byId("host"),
    DATA.hosts.map((host, i) => [i, host || "No host (a replay)"]),
  );
  addChoices(
    byId("rule"),
    [...titles].map((title) => [title, title]),
  );
  let typing;
  byId("search").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(applyFilters, 150);
  });
  byId("print-all").addEventListener("click", printAll);
  addEventListener("afterprint", () => byId("printout").replaceChildren());
  byId("reset").addEventListener("click", clearFilters);
  byId("more").addEventListener("click", () => {
    openIncident(listMore());
    itemOf(view.open).focus();
  });
}

function step(by) {
  const position = view.matching.indexOf(view.open) + by;
  if (position < 0 || position >= view.matching.length) return;
  if (position >= view.listed) listMore();
  openIncident(view.matching[position]);
  (byId("incidents").offsetParent ? itemOf(view.open) : byId("detail")).focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select"))
    return;
  const arrows = event.target.closest("#list") ? { ArrowDown: 1, ArrowUp: -1 } : {};
  const by = { j: 1, k: -1, ...arrows }[event.key];
  if (by) {
    step(by);
  } else if (event.key === "/") {
    document.body.classList.remove("reading");
    byId("search").focus();
  } else {
    return;
  }
  event.preventDefault();
}

function describeReport() {
  let [first, last] = [Infinity, 0];
  for (const rows of DATA.incidents) {
    first = Math.min(first, rows.find((row) => row[TIME])?.[TIME] ?? Infinity);
    last = Math.max(last, rows.at(-1)[TIME]);
  }
  const hosts = DATA.hosts.filter(Boolean).length;
  const days = last > 0 && [...new Set([day(first), day(last)])].join(" to ");
  const scope = [counted(DATA.alerts, "alert"), hosts && counted(hosts, "host"), days];
  byId("scope").textContent = scope.filter(Boolean).join(" · ");
  const leftOut = [
    DATA.duplicates && counted(DATA.duplicates, "duplicate"),
    DATA.events && counted(DATA.events, "plain event"),
    DATA.filtered && `${counted(DATA.filtered, "alert")} that the options excluded`,
  ].filter(Boolean);
  fill(byId("origin"), {}, [
    `Made by ${DATA.program} at ${moment(DATA.made)}`,
    DATA.inputs.length > 0 && [" from ", series(DATA.inputs.map(visible), code, 10)],
    ". ",
    leftOut.length > 0 && ["Left out: ", series(leftOut, String), ". "],
    DATA.redacted && "Secrets are redacted.",
  ]);
}

function showNotices() {
  const lost = DATA.unreadable
    ? `${counted(DATA.unreadable, "line")} of the input could not be read`
    : "an input is damaged";
  fill(byId("notices"), {}, [
    !DATA.redacted &&
      el("p", el("strong", "Not redacted."), " This page may hold secrets and stolen data."),
    DATA.overflow > 0 &&
      el(
        "p",
        el("strong", "Incomplete:"),
        ` ${counted(DATA.overflow, "alert")} did not fit on the page.`,
      ),
    DATA.problems.length > 0 &&
      el(
        "details",
        el("summary", el("strong", "Incomplete:"), ` ${lost}.`),
        el(
          "ul",
          DATA.problems.map((problem) => el("li", visible(problem))),
        ),
      ),
  ]);
}

function start() {
  byId("theme").addEventListener("click", () => {
    const { dataset } = document.documentElement;
    const dark = dataset.theme
      ? dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = dark ? "light" : "dark";
  });
  describeReport();
  showNotices();
  if (!DATA.incidents.length) {
    let why = "The input is empty. If a command made it, check that it succeeded.";
    if (DATA.events) why = "The input holds no alerts.";
    if (DATA.filtered) why = "The options excluded every alert.";
    showNothing("No incidents", why);
    return;
  }
  byId("filters").hidden = byId("incidents").hidden = false;
  document.body.classList.toggle("reading", DATA.incidents.length === 1);
  document.addEventListener("keydown", onKey);
  setUpFilters();
  applyFilters();
}

start();
