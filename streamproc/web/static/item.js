// One open item: its latest forecast, the reasons for it, and every revision.

import { interval, swing } from "./charts.js";
import { h } from "./dom.js";
import { chance, link, moment, precise, score, signed, whole } from "./format.js";
import { card, chanceBar, empty, heading, rangeColumn, stat, table, tally, threshold, venueChip } from "./parts.js";

const REASONS = {
  base: ["Starting point", "How items usually do on this site"],
  tally: ["Tally", "The up and down votes so far"],
  voters: ["Voters", "How well these voters have foreseen the crowd"],
  author: ["Author", "How the author's earlier items did"],
  venue: ["Venue", "How earlier items did in this venue"],
};

const MODELS = {
  count: "Popularity of the votes so far",
  ncm: "Votes weighted by voters' records",
  qcm: "Chance of popular, by voters' profiles",
  acm: "The average user's expected vote",
  ccmv1: "Like ncm, with profiles",
  ccmv2: "Like qcm, with weights",
  median: "The author's usual likes",
  ols: "A linear fit of popular (1) or not (0)",
};

export const item = {
  title: "Item",
  follows: ({ id }) => ({ item: id }),
  fast: ({ id }) => ({ found: ["items", { id }] }),
  render({ found, health }, { id = "" }) {
    const address = health?.item_url?.replaceAll("{item}", encodeURIComponent(id));
    const latest = found?.predictions.at(-1);
    return [
      h("a.back", { href: link("", { signal: latest?.signal }) }, "← Live list"),
      heading(h("bdi", id), found && places(found, latest),
        address && h("a.button", { href: address, target: "_blank", rel: "noreferrer" }, "Open on the site")),
      found === null && h("div.card", empty("This item is not open", "It may have too few votes for a prediction, have settled, or have been deleted.")),
      found && !latest && h("div.card", empty("Predicted from history", "Its prediction was made while history was loaded. The next revision will show here.")),
      ...["votes", "likes"].map((signal) => {
        const own = found?.predictions.filter((prediction) => prediction.signal === signal);
        return own?.length > 0 && h("div.stack", forecast(own, signal, threshold(health)));
      }),
    ];
  },
};

function places({ places: all }, latest) {
  if (!all.length) return ["On no list just now. ", venueChip(latest.venue, latest.signal)];
  return all.map(({ signal, venue, category, rank }) => [
    h("a.chip", { href: link("", { signal, venue, category }) },
      `#${rank} `, (venue ?? category) ? ["in ", h("bdi", venue ?? category)] : "on the site", ` by ${signal}`),
    " ",
  ]);
}

function forecast(predictions, signal, popular) {
  const latest = predictions.at(-1);
  const votes = signal === "votes";
  const columns = [["Revision", "name"], [votes ? "Votes" : "Likes", "count"], rangeColumn(signal, "Likely range"),
    ["Forecast", "number.score"], ["Chance of popular", "odds"]];
  const rows = predictions.map((each) => [
    each.id,
    [each.revision ? `Revision ${each.revision}` : "First prediction", " ", h("span.note.wide", moment(each.ts))],
    tally(each),
    each.interval && interval(each, popular),
    score(each.score, signal),
    chanceBar(each.p_popular),
  ]);
  return [
    h("div.stats",
      stat("Chance of popular", chance(latest.p_popular), votes && popular != null && `Popular is ${signed(popular)} or more`),
      stat(votes ? "Expected popularity" : "Expected likes", score(latest.score, signal),
        votes && `Likely ${signed(latest.interval[0])} to ${signed(latest.interval[1])}`),
      stat("Predicted from", tally(latest), moment(latest.ts)),
      votes && stat("Expected votes", whole(latest.expected_votes), "By the time it settles")),
    h("section.card.flush", h("h2", `Predictions from ${signal}`), table("list.revisions", columns, rows)),
    h("div.columns",
      latest.reasons && card("Why", reasons(latest)),
      card("What plainer models say", table("plain", [["Model", "name"], ["Score", "number"]],
        Object.entries(latest.models).map(([name, value]) => [name, [h("code", name), h("div.note", MODELS[name])], precise(value)])))),
  ];
}

function reasons(prediction) {
  const parts = Object.entries(prediction.reasons);
  const most = Math.max(0.01, ...parts.map(([, value]) => Math.abs(value)));
  return [
    table("plain", [["Evidence", "name"], ["", "span"], ["Adds", "number"]],
      parts.map(([name, value]) => [name, [h("b", REASONS[name]?.[0] ?? name), h("div.note", REASONS[name]?.[1])], swing(value, most), signed(value)])),
    h("p.note", `Together they make the forecast of ${signed(prediction.score)}.`),
  ];
}
