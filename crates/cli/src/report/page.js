// @ts-check
"use strict";

/**
 * @typedef {number | null} Row An index into the rows of IR.
 * @typedef {{row: Row, successors: number[], depth: number, divergent: boolean}} Block
 * @typedef {{name: string, summary: string, budget: number, ir: [number, string][], divergent: number[],
 *   assembly: {text: string, row: Row, spill: boolean}[], pressure: {row: Row, live: number[]}[], blocks: Block[]}} Subject
 */

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Subject[]} */
const subjects = JSON.parse(byId("data").textContent ?? "[]");

/** @param {Element} parent @param {string} tag @param {Record<string, string | number | null>} attributes @param {string} [text] @returns {Element} */
function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(name, String(value));
  }
  element.textContent = text;
  return parent.appendChild(element);
}

/** Marks all that came from one row, and scrolls the other panes to it. @param {Row | string} row @param {Element | null} from @returns {void} */
function choose(row, from) {
  document.querySelectorAll(".chosen").forEach((element) => element.classList.remove("chosen"));
  for (const pane of document.querySelectorAll(".pane")) {
    const matches = pane.querySelectorAll(`[data-row="${row}"]`);
    matches.forEach((element) => element.classList.add("chosen"));
    if (matches.length && !pane.contains(from)) {
      pane.scrollTop += matches[0].getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
    }
  }
}

/** @param {Subject} subject @returns {void} */
function drawPressure({ pressure, budget }) {
  const plot = byId("pressure");
  const peaks = [0, 1, 2].map((bank) => pressure.reduce((peak, step) => Math.max(peak, step.live[bank]), 0));
  const top = Math.max(...peaks, 1) * 1.1;
  plot.setAttribute("viewBox", `0 0 ${Math.max(pressure.length, 1)} ${top}`);
  plot.setAttribute("preserveAspectRatio", "none");
  ["SGPRs", "VGPRs", "AGPRs"].forEach((name, bank) => {
    if (!peaks[bank]) return;
    const steps = pressure.map((step) => `V${top - step.live[bank]}h1`).join("");
    add(plot, "path", { class: `bank${bank}`, d: `M0 ${top}${steps}` });
    add(byId("legend"), "span", { class: `bank${bank}` }, `${name} (peak ${peaks[bank]})`);
  });
  add(plot, "path", { class: "budget", d: `M0 ${top - budget}h${pressure.length}` });
  add(byId("legend"), "span", { class: "divergent" }, `VGPR budget ${budget}`);
  plot.onclick = (event) => {
    const box = plot.getBoundingClientRect();
    const index = Math.floor(((event.clientX - box.left) / box.width) * pressure.length);
    choose(pressure.slice(index).find((step) => step.row !== null)?.row ?? null, null);
  };
}

/** Blocks stand in a column. Edges that skip blocks curve to the right, and back edges to the left. @param {Subject} subject @returns {void} */
function drawGraph({ blocks, ir }) {
  const graph = byId("graph");
  const [left, width, height, pitch] = [60, 120, 20, 36];
  graph.setAttribute("width", "250");
  graph.setAttribute("height", String(blocks.length * pitch + 8));
  blocks.forEach((block, index) => {
    const [y, colour] = [8 + index * pitch, block.divergent ? "divergent" : ""];
    for (const successor of new Set(block.successors)) {
      const end = 8 + successor * pitch + 5;
      const bulge = Math.min(16 + 7 * Math.abs(successor - index), 75);
      const [x, side] = successor > index ? [left + width, 1] : [left, -1];
      const curve = `M${x} ${y + height - 5}C${x + side * bulge} ${y + height} ${x + side * bulge} ${end} ${x} ${end}`;
      const straight = `M${left + width / 2} ${y + height}v${pitch - height}m-3 -5l3 5l3 -5`;
      add(graph, "path", { class: colour, d: successor === index + 1 ? straight : `${curve}m${side * 5} -3l${-side * 5} 3l${side * 5} 3` });
    }
    const node = add(graph, "g", { class: `${colour} ${block.depth ? "loop" : ""}`, "data-row": block.row });
    add(node, "rect", { x: left, y, width, height, rx: 3 });
    const label = block.row === null ? "added" : `line ${ir[block.row][0]}`;
    add(node, "text", { x: left + 6, y: y + 14 }, `${label} ${"\u21ba".repeat(Math.min(block.depth, 4))}`);
  });
}

/** @param {Subject} subject @returns {void} */
function show(subject) {
  ["ir", "assembly", "graph", "pressure", "legend"].forEach((id) => byId(id).replaceChildren());
  byId("summary").textContent = subject.summary;
  const divergent = new Set(subject.divergent);
  subject.ir.forEach(([line, text], row) => {
    add(byId("ir"), "div", { "data-row": row, "data-line": line, class: divergent.has(row) ? "divergent" : null }, text);
  });
  for (const { text, row, spill } of subject.assembly) {
    add(byId("assembly"), "div", { "data-row": row, class: spill ? "spill" : null }, text);
  }
  drawPressure(subject);
  drawGraph(subject);
}

const menu = /** @type {HTMLSelectElement} */ (byId("functions"));
subjects.forEach((subject) => add(menu, "option", {}, `@${subject.name}`));
menu.onchange = () => show(subjects[menu.selectedIndex]);
document.querySelector("main")?.addEventListener("click", (event) => {
  const element = /** @type {Element} */ (event.target).closest("[data-row]");
  choose(element?.getAttribute("data-row") ?? null, element);
});
if (subjects.length) show(subjects[0]);
