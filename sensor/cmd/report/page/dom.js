// Elements and words. Every string becomes a text node: nothing on this page is parsed as HTML.
"use strict";

const byId = (id) => document.getElementById(id);

/** Children may be nested arrays; those that are false, null or undefined are left out. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** el("p.note", {title: "..."}, "text", node). The attributes are optional. */
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  return fill(node, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(label, click, style = "") {
  return el(`button${style}`, { type: "button", click }, label);
}

function shorten(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const head = Math.ceil((most - 1) / 2);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}

const MARKER = /(\[redacted:\d+:[0-9a-f]{12}\])/;

/** A value from an alert, set apart from the page's own words. */
function code(text, most = 160) {
  const shown = shorten(text, most);
  const parts = shown.split(MARKER).map((part, i) => (i % 2 ? el("span.withheld", part) : part));
  return el("code", shown === text ? {} : { title: text }, parts);
}

const NUMBERS = new Intl.NumberFormat("en");
const number = (n) => NUMBERS.format(n);
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const badge = (level) => el(`span.badge.${level}`, level);

/** "a, b and 7 more" */
function series(items, show = code, most = 3) {
  const all = [...items];
  const parts = all.slice(0, most).map((item) => show(item));
  if (all.length > most) parts.push(`${number(all.length - most)} more`);
  return parts.map((part, i) => [i > 0 && (i === parts.length - 1 ? " and " : ", "), part]);
}

// Times are microseconds since 1970, and 0 where a record has none.
const iso = (time) => new Date(time / 1000).toISOString();
const day = (time) => iso(time).slice(0, 10);
const moment = (time) => (time ? `${day(time)} ${iso(time).slice(11, 19)} UTC` : "time unknown");

function duration(microseconds) {
  const seconds = microseconds / 1e6;
  if (seconds < 0.1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds.toFixed(1)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800
    ? `${(seconds / 3600).toFixed(1)} h`
    : `${Math.round(seconds / 86400)} days`;
}

/** Appends `step` items at a time, with a button for the next ones. */
function paged(list, items, show, step) {
  let shown = 0;
  const add = () => {
    const nodes = items.slice(shown, (shown += step)).map((item) => show(item));
    list.append(...nodes);
    more.hidden = shown >= items.length;
    more.textContent = `${number(items.length - shown)} more`;
    return nodes[0];
  };
  const more = button("", () => add().querySelector("summary")?.focus(), ".more");
  add();
  return [list, more];
}
