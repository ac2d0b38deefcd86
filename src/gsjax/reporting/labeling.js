// Users' text reaches the page only through textContent, so it is never taken for markup.
"use strict";

const byId = (id) => document.getElementById(id);
const job = JSON.parse(byId("job").textContent);
const search = byId("search");
const DIGITS = "1234567890";

// An answer is { id, given, label }, in the order made. An empty label is a skip.
let { answers, added } = restore();
let wasSaved = false;

function restore() {
  let stored = { answers: [], added: [] };
  try {
    stored = JSON.parse(localStorage.getItem(job.key)) ?? stored;
  } catch {
    // Some browsers give pages from disk no storage.
  }
  // An answer that has reached the file since is done with.
  const isOpen = (answer) => job.items.some((item) => item.id === answer.id && item.given === answer.given);
  return { answers: stored.answers.filter(isOpen), added: stored.added };
}

function remember() {
  try {
    localStorage.setItem(job.key, JSON.stringify({ answers, added }));
  } catch {
    window.onbeforeunload = (event) => wasSaved || event.preventDefault();
  }
}

const answerTo = (item) => answers.find((answer) => answer.id === item.id);
const current = () => job.items.find((item) => !answerTo(item));
const folded = (text) => text.normalize("NFKC").trim().replace(/\s+/g, " ").toLowerCase();
const allClasses = () => [...new Set([...job.classes, ...added])];

function element(tag, text = "", ...children) {
  const node = document.createElement(tag);
  node.textContent = text;
  node.append(...children);
  return node;
}

function change(action) {
  action();
  wasSaved = false;
  search.value = "";
  document.activeElement.blur();
  remember();
  draw();
}

function choose(label) {
  const item = current();
  if (!item || (label && item.record === null)) return;
  change(() => {
    if (label && !allClasses().includes(label)) added.push(label);
    answers.push({ id: item.id, given: item.given, label });
  });
}

function undo() {
  change(() => {
    answers.pop();
    // A mistyped class goes with its only use.
    added = added.filter((name) => answers.some((answer) => answer.label === name));
  });
}

// The classes that match what was typed, best first, and then that text as a new class.
function offered() {
  const typed = search.value.trim();
  const wanted = folded(typed);
  if (!wanted) return allClasses();
  const rank = (name) => (name === typed ? 0 : folded(name) === wanted ? 1 : folded(name).startsWith(wanted) ? 2 : 3);
  const found = allClasses().filter((name) => folded(name).includes(wanted));
  found.sort((a, b) => rank(a) - rank(b));
  return found.length && rank(found[0]) < 2 ? found : [...found, typed];
}

function drawClasses() {
  const item = current();
  const known = allClasses();
  const buttons = offered().map((name, place) => {
    const button = element("button", known.includes(name) ? name : `Add “${name}”`);
    if (!search.value && place < DIGITS.length) button.prepend(element("kbd", DIGITS[place]));
    button.classList.toggle("first", Boolean(search.value) && place === 0);
    button.classList.toggle("chosen", name === item?.given);
    button.disabled = !item || item.record === null;
    button.onclick = () => choose(name);
    return button;
  });
  byId("classes").replaceChildren(...buttons);
}

function contentOf(item) {
  if (item.picture) return Object.assign(element("img"), { src: item.picture, alt: item.id });
  if (item.fields) {
    const rows = item.fields.map(([name, value]) => element("tr", "", element("th", name), element("td", value)));
    return element("table", "", ...rows);
  }
  return Object.assign(element("p", item.text || "(no text)"), { dir: "auto" });
}

function ending() {
  const words = element("p", `That was the last item. Save, put the file in the place of ${job.name}, and train again.`);
  const isSkip = (answer) => !answer.label && !answer.given;
  if (!answers.some(isSkip)) return words;
  const again = element("button", "Show the skipped items again");
  again.onclick = () => change(() => (answers = answers.filter((answer) => !isSkip(answer))));
  return element("div", "", words, element("br"), again);
}

function noteOn(item) {
  if (!item?.given) return "";
  const doubt = `A second look: this is labelled “${item.given}”, but looks like “${item.looksLike}”.`;
  if (item.record === null) return `${doubt} That label is not from ${job.name}, so change it where you gave it.`;
  return `${doubt} Skip keeps the label.`;
}

function draw() {
  const item = current();
  const labelled = answers.filter((answer) => answer.label).length;
  const place = Math.min(answers.length + 1, job.items.length);
  byId("progress").textContent = `${place} of ${job.items.length} · ${labelled} labelled`;
  byId("save").textContent = wasSaved ? "Saved" : "Save";
  byId("undo").disabled = !answers.length;
  byId("skip").disabled = !item;
  byId("name").textContent = item?.id ?? "";
  byId("note").textContent = noteOn(item);
  byId("note").hidden = !item?.given;
  byId("content").replaceChildren(item ? contentOf(item) : ending());
  byId("content").scrollTop = 0;
  drawClasses();
}

function asCell(text) {
  const isFormula = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^-\d+(\.\d+)?$/.test(text);
  return isFormula ? `'${text}` : text;
}

function quoted(cell) {
  const needsQuotes = /["\r\n]/.test(cell) || cell.includes(job.separator);
  return needsQuotes ? `"${cell.replaceAll('"', '""')}"` : cell;
}

// Only the rows that got a new label are written anew.
function save() {
  const records = [...job.records];
  for (const item of job.items) {
    const label = answerTo(item)?.label;
    if (!label || label === item.given) continue;
    const cells = [...job.cells[item.record]];
    cells[job.labelColumn] = asCell(label);
    records[item.record] = Array.from(cells, (cell) => quoted(cell ?? "")).join(job.separator) + job.lineEnd;
  }
  const href = URL.createObjectURL(new Blob(records, { type: "text/csv" }));
  Object.assign(element("a"), { href, download: job.name }).click();
  wasSaved = true;
  document.activeElement.blur();
  draw();
}

function onKey(event) {
  const { key } = event;
  if (event.isComposing) return;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (key === "s") save();
    else if (key === "z" && !search.value) undo();
    else return;
  } else if (document.activeElement === search) {
    if (key === "Enter" && search.value.trim()) choose(offered()[0]);
    else if (key === "Escape") change(() => {});
    else return;
  } else if (DIGITS.includes(key)) {
    const name = offered()[DIGITS.indexOf(key)];
    if (name && !event.repeat) choose(name);
  } else if (key === "ArrowRight") {
    choose("");
  } else if (key === "ArrowLeft" || key === "Backspace") {
    undo();
  } else {
    if (key.length === 1 && key !== " ") search.focus();
    if (key !== "/") return;
  }
  event.preventDefault();
}

document.onkeydown = onKey;
search.oninput = drawClasses;
byId("undo").onclick = undo;
byId("skip").onclick = () => choose("");
byId("save").onclick = save;
draw();
