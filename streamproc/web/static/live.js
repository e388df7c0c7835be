// The front page: one list as it stands, beside a summary of every other page.

import { calibration, interval, timeline } from "./charts.js";
import { h } from "./dom.js";
import { compact, link, moment, plural, score, whole } from "./format.js";
import { card, chanceBar, counted, empty, heading, rangeColumn, signals, stat, table, tally, threshold, unknown, venueChip } from "./parts.js";
import { noResults, ordering } from "./results.js";
import { voterSummary } from "./voters.js";

export const live = {
  title: "Live list",
  follows: ({ signal, venue, category }) => ({ kind: "ranking", signal, venue, category }),
  fast: ({ signal, venue, category }) => ({ board: ["board", { signal, venue, category }] }),
  slow: ({ signal }) => ({ lists: ["lists"], results: ["results", { signal }] }),
  render({ board, lists = [], results, health }, place) {
    const { signal, venue, category } = place;
    const where = venue ?? category;
    return [
      heading(
        where ? ["Rising in ", h("bdi", where)] : "Rising now",
        signal === "votes" ? "New items, by how they are expected to end up." : "New posts, by the likes they are expected to get.",
        h("div.filters", signals("", signal), picker("category", "All categories", lists, place), picker("venue", "All venues", lists, place))),
      h("div.columns",
        h("section.card.flush", { "aria-label": "The list" },
          !board ? unknown() : board.items.length ? ranking(board, signal, health) : vacancy(place, lists, health)),
        h("aside.stack", { "aria-label": "Summary" },
          card(h("a", { href: link("results", { signal }) }, "Track record"),
            results?.items
              ? [ordering(results), h("p.label", "Ended popular, by the chance given"), calibration(results.calibration, "short")]
              : results ? noResults() : unknown()),
          card(h("a", { href: link("voters") }, "Voters"), voterSummary(health, "short")),
          card(h("a", { href: link("pipeline") }, "Pipeline"), flow(health)))),
    ];
  },
};

function picker(field, all, lists, place) {
  const names = new Set(lists.filter((list) => list.signal === place.signal).map((list) => list[field]));
  const options = [...names.add(place[field])].filter(Boolean).sort(new Intl.Collator([], { numeric: true }).compare);
  return options.length > 0 &&
    h("select", { name: field, "aria-label": field, "data-key": field },
      h("option", { value: "" }, all),
      options.map((name) => h("option", { value: name, selected: name === place[field] }, name)));
}

function ranking(board, signal, health) {
  const votes = signal === "votes";
  const columns = [
    ["#", "rank"],
    ["Item", "name"],
    [votes ? "From votes" : "From", "count"],
    rangeColumn(signal, "Likely range"),
    ["Score", "number.score"],
    ["Chance of popular", "odds"],
  ];
  const rows = board.items.map(({ rank, item, prediction, score: value }) => [
    item,
    rank,
    h("div.named", h("a.item", { href: link("item", { id: item }), title: item }, h("bdi", item)), venueChip(prediction?.venue, signal)),
    prediction && tally(prediction),
    prediction?.interval && interval(prediction, threshold(health)),
    score(value, signal),
    prediction ? chanceBar(prediction.p_popular) : h("span.note", { title: "Its next prediction will bring a chance." }, "from history"),
  ]);
  const key = votes ? "Popularity runs from −1 (all down) to +1 (all up). The bar is the 80% range, and the shaded end is popular. " : "";
  return [
    table("list", columns, rows),
    h("p.note.foot", `${key}The score follows every ${votes ? "vote" : "like"}, and the rest is from the latest prediction. As of ${moment(board.ts)}.`),
  ];
}

function vacancy({ signal, venue, category }, lists, health) {
  if (venue ?? category) {
    return empty("Nothing is rising here just now", h("a", { href: link("", { signal }) }, "See the whole site"));
  }
  const other = signal === "votes" ? "likes" : "votes";
  if (lists.some((list) => list.signal === other)) {
    return empty(`Nothing is ranked by ${signal}`, h("a", { href: link("", { signal: other }) }, `See the list for ${other}`));
  }
  if (counted(health)?.events !== 0) {
    const needed = signal === "votes" ? `once it has ${plural(counted(health)?.rules.early_votes ?? 5, "voter")}` : "when it is posted";
    return empty("Nothing is rising just now", `An item appears here ${needed}, and leaves when its rank window ends.`);
  }
  const vote = JSON.stringify({ type: "vote", user: "ada", item: "42", value: 1, ts: 0 }).replace("0}", "'$(date +%s)'}");
  return [
    empty("No events yet", "Items appear here as soon as their first votes arrive. Send a log with ", h("code", "streamproc send"), ", or try one vote:"),
    h("pre", { tabindex: 0 }, `curl ${new URL("v1/events", location)} \\\n  -H 'Content-Type: application/json' \\\n  -d '${vote}'`),
  ];
}

function flow(health) {
  const samples = health?.samples.slice(-30) ?? [];
  return [
    h("div.stats.bare",
      stat("Events/s", compact(samples.at(-1)?.rate)),
      stat("Waiting", compact(health?.status?.lag)),
      stat("Rejected", whole(counted(health)?.rejected))),
    samples.length > 1 && timeline(samples, "rate", "Events a second", "slim"),
  ];
}
