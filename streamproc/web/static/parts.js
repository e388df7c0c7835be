// Pieces that several pages share.

import { meter } from "./charts.js";
import { h } from "./dom.js";
import { chance, link, plural, whole } from "./format.js";

export const heading = (title, lead, ...tools) => h("div.heading", h("div", h("h1", title), h("p.note", lead)), tools);

export const card = (title, ...body) => h("section.card", h("h2", title), body);

export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p", advice));

export const unknown = () => empty("Waiting for an answer…");

/** The workers' counts. While Redis cannot be read they are unknown, not zero. */
export const counted = (health) => (health?.status?.redis === "ok" ? health.status : undefined);

export const stat = (label, value, note) => h("div.stat", h("span.label", label), h("b", value), note && h("span.note", note));

/** Each column is its heading and its classes. Each row is a key and its cells. */
export function table(kind, columns, rows) {
  return h(`table.${kind}`,
    h("thead", h("tr", columns.map(([title, classes]) => h(`th.${classes}`, { scope: "col" }, title)))),
    h("tbody", rows.map(([key, ...cells]) =>
      h("tr", { "data-key": key }, cells.map((cell, index) => h(`td.${columns[index][1]}`, cell))))));
}

/** The column of intervals, which only votes have. */
export const rangeColumn = (signal, title, classes = "") =>
  signal === "votes" ? [h("span.scale", h("span", "−1"), title, h("span", "+1")), `span${classes}`] : ["", "none"];

/** Switches between votes and likes. */
export const signals = (page, chosen) =>
  h("div.segments", { role: "group", "aria-label": "Signal" },
    [["votes", "Votes"], ["likes", "Likes"]].map(([signal, name]) =>
      h("a", { href: link(page, { signal }), "aria-current": signal === chosen }, name)));

export const venueChip = (venue, signal) =>
  venue != null && h("a.chip", { href: link("", { signal, venue }), title: venue }, h("bdi", venue));

export const chanceBar = (value) => h("span.chance", meter(value), h("span", chance(value)));

export const tally = (prediction) =>
  prediction.signal === "likes"
    ? plural(prediction.likes, "like")
    : h("span.tally",
        h("span.up", { title: "Up" }, `+${whole(prediction.up)}`), " ",
        h("span.down", { title: "Down" }, `−${whole(prediction.down)}`));

/** The popularity that counts as popular, once a worker has said. */
export const threshold = (health) => health?.status?.rules?.popular;
