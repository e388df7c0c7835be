// One item: its current forecast and the reasons for it, or how it ended, and every prediction.

import { interval, swing } from "./charts.js";
import { h } from "./dom.js";
import { chance, link, moment, precise, prose, score, signed, whole } from "./format.js";
import { card, chanceBar, empty, heading, rangeColumn, siteAddress, stat, stateChips, table, tally, threshold, venueChip } from "./parts.js";

const REASONS = {
  base: ["Starting point", "How items usually do on this site"],
  tally: ["Tally", "What has come in so far"],
  voters: ["Voters", "How well these voters have foreseen the crowd"],
  author: ["Author", "How the author's earlier items did"],
  venue: ["Venue", "How earlier items did in this venue"],
  text: ["Text", "How earlier items with such a text did"],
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
  everyMs: 1000,
  fast: ({ id }) => id && { found: ["items", { id }] },
  render({ found, health, list }, { id = "", signal: first }) {
    const address = siteAddress(id, health);
    const headline = found?.scores.find((each) => each.headline)?.headline;
    const signals = first === "likes" ? ["likes", "votes"] : ["votes", "likes"];
    return [
      h("a.back", { href: link("", list) }, "← Live list"),
      heading(h("bdi", headline ?? id), found && [headline && [h("bdi", id), " "], places(found, first)],
        address && h("a.button", { href: address, target: "_blank", rel: "noreferrer" }, "Open on the site")),
      (found === null || !id) && h("div.card", empty("No item is known by this id", "No event has named it, or it ended long ago. ",
        h("a", { href: link("search", { signal: first, q: id }) }, "Search for it"))),
      ...signals.map((signal) => found && story(found, signal, threshold(health))),
    ];
  },
};

function places({ places: all, scores, predictions }, first) {
  const venue = (scores[0] ?? predictions.at(-1))?.venue;
  if (!all.length) return venueChip(venue, first);
  return all.map(({ signal, venue, category, rank }) => [
    h("a.chip", { href: link("", { signal, venue, category }) },
      `#${rank} `, (venue ?? category) ? ["in ", h("bdi", venue ?? category)] : "on the site", ` by ${signal}`),
    " ",
  ]);
}

function story(found, signal, popular) {
  const own = (records) => records.filter((record) => record.signal === signal);
  const [[current], [ending], predictions] = [own(found.scores), own(found.endings), own(found.predictions)];
  const now = current ?? ending ?? predictions.at(-1);
  if (!now) return null;
  const open = current ? current.state === "open" : !ending;
  return h("div.stack", { "data-key": signal },
    h("div.standing", h("h2", `By ${signal}`), current && stateChips(current), found.notes[signal] && h("p", prose(found.notes[signal]))),
    h("div.stats", open ? outlook(now, popular) : ended(now, predictions[0])),
    predictions.length > 0 && h("section.card.flush", h("h2", "Predictions as they were made"), revisions(predictions, signal, popular)),
    h("div.halves",
      open && now.reasons && card("Why", reasons(now)),
      predictions.length > 0 && card("What plainer models said at the last prediction", models(predictions.at(-1)))));
}

function outlook(now, popular) {
  const votes = now.signal === "votes";
  return [
    stat(votes ? "Votes" : "Likes", tally(now), moment(now.ts)),
    stat(votes ? "Expected popularity" : "Expected likes", score(now.score, now.signal),
      now.interval && `Likely ${now.interval.map((end) => score(end, now.signal)).join(" to ")}`),
    stat("Chance of popular", chance(now.p_popular), votes && popular != null && `Popular is ${signed(popular)} or more`),
    votes && stat("Expected votes", whole(now.expected_votes), "By the time it settles"),
  ];
}

/** `end` is the last score record, or the ending itself once that record is no longer kept. */
function ended(end, first) {
  const { signal } = end;
  const withdrawn = end.state === "withdrawn" || end.kind === "withdrawal";
  return [
    withdrawn ? stat("Ended", "Withdrawn", moment(end.ts)) : stat(`Final ${signal}`, tally(end), moment(end.ts)),
    !withdrawn && signal === "votes" && stat("Final popularity", signed(end.score ?? end.popularity)),
    first && stat("First forecast", score(first.score, signal), ["From ", tally(first)]),
    first && stat("Chance it was given", chance(first.p_popular), "Of ending popular"),
  ];
}

function revisions(predictions, signal, popular) {
  const columns = [["Revision", "name"], [signal === "votes" ? "Votes" : "Likes", "count"], rangeColumn(signal, "80% range"),
    ["Forecast", "number.score"], ["Chance of popular", "odds"]];
  return table("list.unranked", columns, predictions.map((each) => [
    each.id,
    [each.revision ? `Revision ${each.revision}` : "First prediction", " ", h("span.note.wide", moment(each.ts))],
    tally(each),
    signal === "votes" && interval(each, popular),
    score(each.score, signal),
    chanceBar(each.p_popular),
  ]));
}

const models = (prediction) =>
  table("plain", [["Model", "name"], ["Score", "number"]],
    Object.entries(prediction.models).map(([name, value]) => [name, [h("code", name), h("div.note", MODELS[name])], precise(value)]));

function reasons(now) {
  const parts = Object.entries(now.reasons);
  const most = Math.max(0.01, ...parts.map(([, value]) => Math.abs(value)));
  return [
    table("plain", [["Evidence", "name"], ["", "span"], ["Adds", "number"]],
      parts.map(([name, value]) => [name, [h("b", REASONS[name]?.[0] ?? name), h("div.note", REASONS[name]?.[1])], swing(value, most), signed(value)])),
    h("p.note", `Together they make the forecast of ${score(now.score, now.signal)}${now.signal === "likes" ? " likes" : ""}.`),
  ];
}
