// Plots in SVG. Positions are percentages, so marks and labels keep their size at any width.

import { h } from "./dom.js";
import { chance, clock, compact, percent, plural, signed, whole } from "./format.js";

const at = (share) => `${(100 * Math.min(Math.max(share, 0), 1)).toFixed(2)}%`;
const popularity = (q) => (q + 1) / 2;
const figure = (kind, label, ...marks) => h(`svg.${kind}`, { role: "img", "aria-label": label }, marks);
const upright = (kind, x) => h(`line.${kind}`, { x1: at(x), x2: at(x), y1: 0, y2: "100%" });
const level = (kind, y) => h(`line.${kind}`, { x1: 0, x2: "100%", y1: at(y), y2: at(y) });

function framed(kind, label, xs, ys, marks) {
  const anchor = (x) => (x === 0 ? "start" : x === 1 ? "end" : "middle");
  return h(
    `div.plot.${kind}`,
    figure("axes", label,
      ys.map(([y, text]) => [level("grid", 1 - y), h("text", { x: -8, y: at(1 - y), dy: 4, "text-anchor": "end" }, text)]),
      xs.map(([x, text]) => h("text", { x: at(x), y: "100%", dy: 18, "text-anchor": anchor(x) }, text)),
      marks),
  );
}

/** A round number at or above this one, whose half is round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

const heights = (top) => [0, 0.5, 1].map((share) => [share, compact(top * share)]);

/** A forecast and its interval, from −1 to +1, with the popular zone shaded. `final` marks how the item ended. */
export function interval({ score, interval: [low, high] }, popular, final) {
  const label = `Likely between ${signed(low)} and ${signed(high)}`;
  return figure("interval", label,
    h("title", label),
    popular != null && h("rect.zone", { x: at(popularity(popular)), width: at((1 - popular) / 2), height: "100%", rx: 3 }),
    level("grid", 0.5),
    h("line.zero", { x1: "50%", x2: "50%", y1: "25%", y2: "75%" }),
    h("line.range", { x1: at(popularity(low)), x2: at(popularity(high)), y1: "50%", y2: "50%" }),
    h("circle.dot", { cx: at(popularity(score)), cy: "50%", r: 5 }),
    final != null && upright("final", popularity(final)));
}

/** A bar for a share from 0 to 1. */
export const meter = (share, kind = "fill") =>
  h("svg.meter", { "aria-hidden": true },
    h("rect.track", { width: "100%", height: "100%", rx: 3 }),
    h(`rect.${kind}`, { width: at(share), height: "100%", rx: 3 }));

/** A bar that grows left or right of the middle. */
export function swing(value, most) {
  const width = Math.abs(value) / most / 2;
  return h("svg.swing", { "aria-hidden": true },
    h(value < 0 ? "rect.against" : "rect.fill", { x: at(value < 0 ? 0.5 - width : 0.5), y: "20%", width: at(width), height: "60%", rx: 2 }),
    upright("zero", 0.5));
}

/** The share that ended popular, against the chance given. Larger dots hold more items. */
export function calibration(bins, kind = "square") {
  const ticks = (kind === "square" ? [0, 0.25, 0.5, 0.75, 1] : [0, 0.5, 1]).map((share) => [share, percent(share)]);
  const most = Math.max(...bins.map((bin) => bin.items));
  const said = (bin) => `${plural(bin.items, "item")} given ${chance(bin.predicted)}: ${percent(bin.observed)} ended popular`;
  return framed(kind, `Calibration. ${bins.map(said).join(". ")}`, ticks, ticks, [
    h("line.ideal", { x1: 0, y1: "100%", x2: "100%", y2: 0 }),
    bins.map((bin) =>
      h(bin.items < 20 ? "circle.dot.few" : "circle.dot", { cx: at(bin.predicted), cy: at(1 - bin.observed), r: (3.5 + 6 * Math.sqrt(bin.items / most)).toFixed(1) },
        h("title", said(bin)))),
  ]);
}

export const leaning = (share) => (share < 0.4 ? "maverick" : share > 0.6 ? "conformer" : "undecided");

/** Voters by how often they side with the crowd. Most sit at one end, so the scale is logarithmic. */
export function spread(counts, kind = "tall") {
  const decades = Math.ceil(Math.log10(Math.max(10, ...counts)));
  const height = (count) => count && (Math.log10(count) + 0.3) / (decades + 0.3);
  const ticks = Array.from({ length: decades + 1 }, (_, power) => [height(10 ** power), compact(10 ** power)]);
  const step = 1 / counts.length;
  const bars = counts.map((count, index) =>
    h(`rect.${leaning((index + 0.5) * step)}`,
      { x: at((index + 0.08) * step), width: at(0.84 * step), y: at(1 - height(count)), height: at(height(count)), rx: 2 },
      h("title", `${plural(count, "voter")} from ${percent(index * step)} to ${percent((index + 1) * step)}`)));
  const label = `Voters, from mavericks to conformers: ${counts.map(whole).join("; ")}`;
  return framed(kind, label, [[0, "Mavericks"], [1, "Conformers"]], ticks, bars);
}

/** One field of the samples over time. Where it is unknown, the line has a gap. */
export function timeline(samples, field, name, kind = "tall") {
  const [first, last] = [samples[0].ts, samples.at(-1).ts];
  const peak = Math.max(...samples.map((sample) => sample[field]));
  const top = ceiling(peak);
  const runs = [[]];
  for (const { ts, [field]: value } of samples) {
    value == null ? runs.push([]) : runs.at(-1).push([(ts - first) / (last - first), 1 - value / top]);
  }
  return framed(kind, `${name}, with a peak of ${whole(peak)}`, [[0, clock(first)], [1, clock(last)]], heights(top),
    h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      runs.filter((run) => run.length).map((run) => [
        h("path.area", { d: `M${run[0][0]},1L${run.join("L")}L${run.at(-1)[0]},1Z` }),
        h("path.curve", { d: `M${run.join("L")}` }),
      ])));
}
