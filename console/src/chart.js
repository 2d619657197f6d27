// A bar chart. A pointer or the arrow keys choose the bar that is read out.

import { html, svg } from "./dom.js";
import { number } from "./format.js";

const HEIGHT = 100;
/** So that one event still shows beside thousands. */
const LEAST_BAR = 2;

/**
 * The least of 2, 4, 6, 8, 10, 20, … that holds the peak.
 * @param {number} peak
 */
function ceiling(peak) {
  const step = 2 * 10 ** Math.max(0, Math.ceil(Math.log10(peak)) - 1);
  return Math.max(2, Math.ceil(peak / step) * step);
}

/**
 * @param {object} chart
 * @param {string} chart.title
 * @param {string} chart.colour
 * @param {number} chart.headline
 * @param {string} chart.caption What the headline counts.
 * @param {{ label: string, value: number }[]} chart.bars
 */
export function barChart({ title, colour, headline, caption, bars }) {
  const peak = Math.max(0, ...bars.map((bar) => bar.value));
  const top = ceiling(peak);
  const last = bars.length - 1;
  const grid = [0, HEIGHT / 2, HEIGHT].map((y) => svg("line", { x1: 0, x2: bars.length, y1: y, y2: y }));
  const cursor = svg("rect", { class: "cursor", width: 1, height: HEIGHT });
  const shapes = bars.map(({ value }, index) => {
    const height = value && Math.max(LEAST_BAR, (value / top) * HEIGHT);
    return svg("rect", { class: "bar", x: index + 0.12, y: HEIGHT - height, width: 0.76, height });
  });
  const picture = svg(
    "svg",
    { viewBox: `0 -1 ${bars.length} ${HEIGHT + 2}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    grid,
    cursor,
    shapes,
  );
  const plot = html(
    "div",
    {
      class: "plot",
      role: "slider",
      tabindex: 0,
      "aria-label": `${title} over time`,
      "aria-valuemin": 0,
      "aria-valuemax": last,
    },
    picture,
  );
  const readout = html("strong");
  let chosen = last;

  /** @param {number} index */
  function choose(index) {
    chosen = Math.min(last, Math.max(0, index));
    const { label, value } = bars[chosen];
    plot.ariaValueNow = String(chosen);
    plot.ariaValueText = readout.textContent = `${number(value)} at ${label}`;
    cursor.setAttribute("x", String(chosen));
  }

  /** @param {PointerEvent} event */
  function point({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    choose(Math.floor(((clientX - left) / width) * bars.length));
  }

  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("keydown", (event) => {
    const index = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: last }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    choose(index);
  });
  choose(bars.findLastIndex((bar) => bar.value === peak));

  const axis = (/** @type {Child[]} */ ...marks) => html("div", { class: "axis" }, marks);
  const times = [0, Math.floor(last / 2), last].map((index) => html("span", {}, bars[index].label));
  return html(
    "figure",
    { class: `card stack chart ${colour}`, "aria-label": title },
    html(
      "figcaption",
      {},
      html("h2", {}, title),
      html("span", { class: "figure" }, number(headline)),
      html("span", { class: "muted" }, ` ${caption}`),
    ),
    html("div", {}, axis(html("span", {}, number(top)), readout), plot, axis(times)),
  );
}
