"use strict";
const REFRESH_MS = 3000;
const PARTS = ["used", "reserved", "offered", "free"];
const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 }).format;

// The table of hosts: a page of rows at a time, each a copy of one that came with the document.
let table = null;
let first = 0;

function readHosts() {
  if (!byId("finder")) return;
  const data = byId("every-host");
  byId("finder").hidden = !data;
  table = data && { ...JSON.parse(data.textContent), row: document.querySelector(".hosts tbody tr") };
  if (table) showHosts();
}

function showHosts() {
  const sought = byId("find").value.trim().toLowerCase();
  const found = table.hosts.filter(([name, fate, code]) =>
    `${name}\n${table.labels[fate]}\n${code}`.toLowerCase().includes(sought));
  if (first >= found.length) first = 0;
  const shown = found.slice(first, first + table.rows);
  document.querySelector(".hosts tbody").replaceChildren(...shown.map(hostRow));
  byId("found").textContent = shown.length
    ? `${number(first + 1)}–${number(first + shown.length)} of ${number(found.length)}`
    : "No such host";
  byId("earlier").disabled = first === 0;
  byId("later").disabled = first + table.rows >= found.length;
}

function hostRow([name, fate, code, ...resources]) {
  const row = table.row.cloneNode(true);
  const [host, verdict, ...cells] = row.cells;
  host.textContent = name;
  verdict.querySelector("use").setAttribute("href", `#${fate}`);
  verdict.querySelector("use").setAttribute("class", fate);
  verdict.querySelector("span").textContent = table.labels[fate];
  verdict.querySelector("code").textContent = code;
  resources.forEach((shares, index) => {
    const [bar, text] = cells[index].children;
    const total = shares.reduce((sum, part) => sum + part);
    shares.forEach((part, at) => (bar.children[at].style.width = `${(100 * part) / (total || 1)}%`));
    bar.title = shares.map((part, at) => `${number(part)} ${PARTS[at]}`).join(", ");
    const [, , offered, free] = shares;
    const onOffer = offered ? `, ${number(offered)} offered` : "";
    text.textContent = `${number(free)} of ${number(total)}${text.dataset.unit} free${onOffer}`;
  });
  return row;
}

function turnTo(row) {
  first = Math.max(0, row);
  showHosts();
}

// A live page replaces only the parts that have changed, so that typing and selections survive.
const partsOf = (page) => new Map([...page.querySelectorAll("[data-part]")].map((p) => [p.id, p.innerHTML]));
let parts = partsOf(document);

async function refresh() {
  if (!document.hidden) {
    const text = await fetch(".").then((reply) => reply.ok && reply.text()).catch(() => null);
    byId("gone").hidden = Boolean(text);
    if (text) update(new DOMParser().parseFromString(text, "text/html"));
  }
  setTimeout(refresh, REFRESH_MS);
}

function update(page) {
  const before = parts;
  parts = partsOf(page);
  document.title = page.title;
  for (const [id, html] of parts) {
    if (html === before.get(id)) continue;
    refill(byId(id), html);
    if (id === "listing") readHosts();
  }
}

function refill(part, html) {
  const scrolled = part.querySelector(".scroll")?.scrollTop;
  const open = [...part.querySelectorAll("details")].map((each) => each.open);
  part.innerHTML = html;
  part.querySelector(".scroll")?.scrollTo(0, scrolled);
  part.querySelectorAll("details").forEach((each, index) => (each.open = open[index]));
}

readHosts();
byId("find")?.addEventListener("input", () => turnTo(0));
byId("earlier")?.addEventListener("click", () => turnTo(first - table.rows));
byId("later")?.addEventListener("click", () => turnTo(first + table.rows));
if ("live" in document.body.dataset) setTimeout(refresh, REFRESH_MS);
