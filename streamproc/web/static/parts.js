// Pieces that several pages share.

import { meter } from "./charts.js";
import { h } from "./dom.js";
import { chance, link, plural, shortened, whole } from "./format.js";

export const heading = (title, lead, ...tools) => h("div.heading", h("div", h("h1", title), h("p.note", lead)), tools);

export const card = (title, ...body) => h("section.card", h("h2", title), body);

export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p", advice));

export const unknown = () => empty("Waiting for an answer…");

/** The workers' counts. While Redis cannot be read they are unknown, not zero. */
export const counted = (health) => (health?.status?.redis === "ok" ? health.status : undefined);

export const stat = (label, value, note) => h("div.stat", h("span.label", label), h("b", value), note && h("span.note", note));

/** Each column is its heading and its classes. Each row is a key and its cells. A new `subject` makes a new table. */
export function table(kind, columns, rows, subject) {
  return h(`table.${kind}`, { "data-key": subject },
    h("thead", h("tr", columns.map(([title, classes]) => h(`th.${classes}`, { scope: "col" }, title)))),
    h("tbody", rows.map(([key, ...cells]) =>
      h("tr", { "data-key": key }, cells.map((cell, index) => h(`td.${columns[index][1]}`, cell))))));
}

/** The column of intervals, which only votes have. */
export const rangeColumn = (signal, title, classes = "") =>
  signal === "votes" ? [h("span.scale", h("span", "−1"), title, h("span", "+1")), `span${classes}`] : ["", "none"];

/** Switches between votes and likes, and keeps the other choices. */
export const signals = (page, place) =>
  h("div.segments", { role: "group", "aria-label": "Signal" },
    [["votes", "Votes"], ["likes", "Likes"]].map(([signal, name]) =>
      h("a", { href: link(page, { ...place, signal }), "aria-current": signal === place.signal }, name)));

export const venueChip = (venue, signal) =>
  venue != null && h("a.chip", { href: link("", { signal, venue }), title: venue }, h("bdi", venue));

export const siteAddress = (item, health) => health?.item_url?.replaceAll("{item}", encodeURIComponent(item));

/** What keeps an item from being shown, by its score record. */
export const stateChips = ({ state = "open", unlisted, private: restricted }) =>
  [state !== "open" && state, unlisted, restricted && "private"].map((word) => word ? h("span.chip.caution", word) : null);

/** An item's headline above its id, or else its id, with its venue and a link to the site. */
export function itemName(record, health, ...chips) {
  const { item, signal, headline, venue } = record;
  const address = siteAddress(item, health);
  return h("div.named",
    h("a.item", { href: link("item", { id: item, signal }), title: item }, h("bdi", headline || shortened(item))),
    h("div.about",
      headline ? h("bdi.note", shortened(item)) : null, venueChip(venue, signal), stateChips(record), chips,
      address && h("a.away", { href: address, target: "_blank", rel: "noreferrer", "aria-label": `Open ${item} on the site` }, "site ↗")));
}

export const chanceBar = (value) => h("span.chance", meter(value), h("span", chance(value)));

export const tally = (record) =>
  record.signal === "likes"
    ? plural(record.likes, "like")
    : h("span.tally",
        h("span.up", { title: "Up" }, `+${whole(record.up)}`), " ",
        h("span.down", { title: "Down" }, `−${whole(record.down)}`));

/** The popularity that counts as popular, once a worker has said. */
export const threshold = (health) => health?.status?.rules?.popular;
