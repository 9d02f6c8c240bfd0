// @ts-check
"use strict";

/**
 * @typedef {number | null} Row An index into the rows of IR.
 * @typedef {{name: string | null, row: Row, successors: number[], depth: number, divergent: boolean}} Block
 * @typedef {{findings: [string, Row][], budget: number, ir: [number, string, string][], divergent: number[],
 *   assembly: [string, Row, boolean][], pressure: [Row, number[]][], blocks: Block[]}} Subject
 * @typedef {{row: Row, text: string, gutter?: string, class?: string}} Line
 */

const BANKS = ["SGPRs", "VGPRs", "AGPRs"];
/** In pixels, as in the style sheet. */
const LINE_HEIGHT = 17;

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Element} parent @param {string} tag @param {Record<string, string | number | null | undefined>} attributes @param {string} [text] @returns {Element} */
function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  element.textContent = text;
  return parent.appendChild(element);
}

/** @type {Row} */
let chosen = null;
/** @type {Subject} */
let subject;

/** A pane of lines. A function may have 100,000, so only those in view have elements. */
class Listing {
  /** @param {string} id */
  constructor(id) {
    this.pane = byId(id);
    this.sheet = /** @type {HTMLElement} */ (add(this.pane, "div", { class: "sheet" }));
    /** @type {Line[]} */
    this.lines = [];
    this.pane.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.pane);
  }

  /** @param {Line[]} lines @returns {void} */
  fill(lines) {
    this.lines = lines;
    const widest = lines.reduce((most, line) => Math.max(most, line.text.length + (line.gutter?.length ?? 0)), 0);
    this.sheet.style.width = `${widest + 3}ch`;
    this.sheet.style.height = `${lines.length * LINE_HEIGHT}px`;
    this.pane.scrollTo(0, 0);
    this.draw();
  }

  /** @returns {void} */
  draw() {
    const first = Math.floor(this.pane.scrollTop / LINE_HEIGHT);
    this.sheet.style.paddingTop = `${first * LINE_HEIGHT}px`;
    this.sheet.replaceChildren();
    for (const line of this.lines.slice(first, first + this.pane.clientHeight / LINE_HEIGHT + 2)) {
      const mark = line.row !== null && line.row === chosen ? "chosen" : line.class;
      add(this.sheet, "div", { "data-row": line.row, "data-gutter": line.gutter, class: mark }, line.text);
    }
  }

  /** @returns {void} */
  scrollToChosen() {
    const index = this.lines.findIndex((line) => line.row === chosen);
    if (chosen !== null && index >= 0) this.pane.scrollTop = index * LINE_HEIGHT - this.pane.clientHeight / 3;
  }
}

const [findings, ir, assembly] = ["findings", "ir", "assembly"].map((id) => new Listing(id));

/** Marks all that came from one row, and scrolls the code to it. @param {Row} row @param {Element | null} from @returns {void} */
function choose(row, from) {
  chosen = row;
  [ir, assembly].filter((listing) => !listing.pane.contains(from)).forEach((listing) => listing.scrollToChosen());
  [findings, ir, assembly].forEach((listing) => listing.draw());
  for (const node of byId("graph").querySelectorAll("[data-row]")) {
    node.classList.toggle("chosen", Number(node.getAttribute("data-row")) === row);
  }
  const step = row === null ? -1 : subject.pressure.findIndex(([own]) => own === row);
  byId("cursor").setAttribute("transform", `translate(${step < 0 ? -1 : step + 0.5})`);
  describeStep(step);
}

/** @param {number} step @returns {void} */
function describeStep(step) {
  const [row, live] = subject.pressure[step] ?? [null, []];
  const counts = live.flatMap((count, bank) => (count ? [`${count} ${BANKS[bank]}`] : [])).join(", ");
  byId("readout").textContent = row === null ? counts : `line ${subject.ir[row][0]}: ${counts}`;
}

/** @param {Subject} subject @returns {void} */
function drawPressure({ pressure, budget }) {
  const plot = byId("pressure");
  const peaks = BANKS.map((_, bank) => pressure.reduce((peak, [, live]) => Math.max(peak, live[bank]), 0));
  const top = Math.max(...peaks, 1) * 1.1;
  plot.setAttribute("viewBox", `0 0 ${Math.max(pressure.length, 1)} ${top}`);
  plot.setAttribute("preserveAspectRatio", "none");
  add(plot, "path", { id: "cursor", d: `M0 0v${top}`, transform: "translate(-1)" });
  BANKS.forEach((name, bank) => {
    if (!peaks[bank]) return;
    const steps = pressure.map(([, live]) => `V${top - live[bank]}h1`).join("");
    add(plot, "path", { class: `bank${bank}`, d: `M0 ${top}${steps}` });
    add(byId("legend"), "span", { class: `bank${bank}` }, `${name} (peak ${peaks[bank]})`);
  });
  if (budget < top) {
    add(plot, "path", { class: "budget", d: `M0 ${top - budget}h${pressure.length}` });
    add(byId("legend"), "span", { class: "divergent" }, `VGPR budget ${budget}`);
  }
  /** @param {MouseEvent} event @returns {number} */
  const stepAt = (event) => {
    const box = plot.getBoundingClientRect();
    return Math.floor(((event.clientX - box.left) / box.width) * pressure.length);
  };
  plot.onmousemove = (event) => describeStep(stepAt(event));
  plot.onclick = (event) => choose(pressure.slice(stepAt(event)).find(([row]) => row !== null)?.[0] ?? null, null);
}

/** Blocks stand in a column. Edges that skip blocks curve to the right, and back edges to the left. @param {Subject} subject @returns {void} */
function drawGraph({ blocks }) {
  const graph = byId("graph");
  const [left, width, height, pitch, letters] = [50, 150, 20, 36, 19];
  graph.setAttribute("width", "255");
  graph.setAttribute("height", String(blocks.length * pitch + 8));
  blocks.forEach((block, index) => {
    const [y, colour] = [8 + index * pitch, block.divergent ? "divergent" : ""];
    for (const successor of new Set(block.successors)) {
      const end = 8 + successor * pitch + 5;
      const bulge = Math.min(16 + 6 * Math.abs(successor - index), 64);
      const [x, side] = successor > index ? [left + width, 1] : [left, -1];
      const curve = `M${x} ${y + height - 5}C${x + side * bulge} ${y + height} ${x + side * bulge} ${end} ${x} ${end}`;
      const straight = `M${left + width / 2} ${y + height}v${pitch - height}m-3 -5l3 5l3 -5`;
      add(graph, "path", { class: colour, d: successor === index + 1 ? straight : `${curve}m${side * 5} -3l${-side * 5} 3l${side * 5} 3` });
    }
    const node = add(graph, "g", { class: `${colour} ${block.depth ? "loop" : ""}`, "data-row": block.row });
    const [name, loops] = [block.name ?? "(added)", "\u21ba".repeat(Math.min(block.depth, 4))];
    add(node, "title", {}, `${name}, loop depth ${block.depth}`);
    add(node, "rect", { x: left, y, width, height, rx: 3 });
    add(node, "text", { x: left + 6, y: y + 14 }, `${name.slice(0, letters - loops.length - 1)} ${loops}`);
  });
}

/** @param {number} index @returns {void} */
function show(index) {
  subject = JSON.parse(document.querySelectorAll(".data")[index].textContent ?? "");
  chosen = null;
  ["graph", "pressure", "legend", "readout"].forEach((id) => byId(id).replaceChildren());
  const divergent = new Set(subject.divergent);
  const sources = subject.ir.map(([, , source]) => source.split("/").at(-1) ?? "");
  const sourceWidth = sources.reduce((most, source) => Math.max(most, source.length), 0);
  const digits = subject.ir.reduce((most, [line]) => Math.max(most, String(line).length), 0);
  findings.fill(subject.findings.map(([text, row]) => ({ text, row })));
  ir.fill(
    subject.ir.map(([line, text], row) => {
      const gutter = `${String(line).padStart(digits)} ${sources[row].padEnd(sourceWidth)}`;
      return { text, row, gutter, class: divergent.has(row) ? "divergent" : undefined };
    }),
  );
  assembly.fill(subject.assembly.map(([text, row, spill]) => ({ text, row, class: spill ? "spill" : undefined })));
  drawPressure(subject);
  drawGraph(subject);
}

const menu = /** @type {HTMLSelectElement} */ (byId("functions"));
/** @type {string[]} */
const names = JSON.parse(byId("names").textContent ?? "[]");
names.forEach((name) => add(menu, "option", {}, `@${name}`));
menu.onchange = () => show(menu.selectedIndex);
document.addEventListener("click", (event) => {
  const element = /** @type {Element} */ (event.target).closest("[data-row]");
  if (element) choose(Number(element.getAttribute("data-row")), element);
});
if (names.length) show(0);
