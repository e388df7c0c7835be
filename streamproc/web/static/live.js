// The front page: one list as it stands, beside a summary of every other page.

import { calibration, interval, timeline } from "./charts.js";
import { h } from "./dom.js";
import { compact, decimal, link, moment, percent, plural, precise, signed, signedWhole, whole } from "./format.js";
import { card, chanceBar, counted, empty, heading, itemName, rangeColumn, signals, stat, table, tally, threshold, unknown } from "./parts.js";
import { rejected } from "./pipeline.js";
import { noResults, ordering } from "./results.js";
import { voterSummary } from "./voters.js";

// By what orders a list: its column's title, how its values are written, and what they mean.
const POPULARITY = "Popularity runs from −1 (all down) to +1 (all up).";
const UNITS = {
  votes: {
    forecast: ["Forecast", signed, `The forecast is of the final popularity. ${POPULARITY}`],
    net: ["Net votes", signedWhole, "Net votes are the up minus down votes that an item is expected to end with."],
    count: ["Count", signed, `Count is the popularity of the votes so far. ${POPULARITY}`],
    acm: ["acm", signed, "acm is the average user's expected vote, from −1 to +1."],
    ...Object.fromEntries(["ncm", "ccmv1"].map((name) => [name, [name, signed, `${name} is the sum of the votes, each weighted by its voter's record.`]])),
    ...Object.fromEntries(["qcm", "ccmv2"].map((name) => [name, [name, percent, `${name} is the chance of popular by the voters' records alone.`]])),
  },
  likes: {
    forecast: ["Forecast", decimal, "The forecast is of the final number of likes."],
    median: ["Median", decimal, "The median is of the likes on the author's earlier posts."],
    ols: ["ols", precise, "ols is a linear fit of popular (1) or not (0)."],
  },
};

export const live = {
  title: "Live list",
  follows: ({ signal, venue, category }) => ({ kind: "ranking", signal, venue, category: !venue && category }),
  fast: ({ signal, venue, category }) => ({ board: ["board", { signal, venue, category }] }),
  slow: ({ signal }) => ({ lists: ["lists"], results: ["results", { signal }] }),
  render({ board, lists = [], results, health }, place) {
    const { signal, venue, category } = place;
    const where = [venue, category].filter(Boolean).join(", ");
    return [
      heading(
        where ? ["Rising in ", h("bdi", where)] : "Rising now",
        signal === "votes" ? "New items, by how they are expected to end up." : "New posts, by the likes they are expected to get.",
        h("div.filters", signals("", { signal, venue, category }), picker("category", "All categories", lists, place), picker("venue", "All venues", lists, place))),
      h("div.columns",
        h("section.card.flush", { "aria-label": "The list" },
          !board ? unknown() : board.items.length ? ranking(board, place, health) : vacancy(place, lists, health)),
        h("aside.stack", { "aria-label": "Summary" },
          card(h("a", { href: link("results", { signal }) }, "Track record"),
            results?.items
              ? [ordering(results), h("p.label", "Ended popular, by the chance given"), calibration(results.calibration, "short")]
              : results ? noResults() : unknown()),
          card(h("a", { href: link("voters", { signal }) }, "Voters"), voterSummary(health, "short")),
          card(h("a", { href: link("pipeline", { signal }) }, "Pipeline"), flow(health)))),
    ];
  },
};

function picker(field, all, lists, place) {
  const names = new Set(lists.filter((list) => list.signal === place.signal).map((list) => list[field]));
  const options = [...names.add(place[field])].filter(Boolean).sort(new Intl.Collator([], { numeric: true }).compare);
  return options.length > 0 &&
    h("select", { name: field, "aria-label": field, "data-key": field, "data-chosen": place[field] ?? "" },
      h("option", { value: "" }, all),
      options.map((name) => h("option", { value: name, selected: name === place[field] }, name)));
}

function ranking(board, { signal, venue, category }, health) {
  const [unit, write, meaning] = UNITS[signal][board.model] ?? [board.model, precise, ""];
  const forecast = board.model === "forecast";
  // The range is one of popularity, and would be read as the scale of any other score beside it.
  const ranged = signal === "votes" && forecast;
  const columns = [
    ["#", "rank"],
    ["Item", "name"],
    [signal === "votes" ? "Votes" : "Likes", "count"],
    rangeColumn(ranged && signal, "80% range"),
    [unit, "number.score"],
    ["Chance of popular", "odds"],
  ];
  const rows = board.items.map(({ rank, item, score, prediction, current }) => {
    const now = current ?? prediction;
    return [
      item,
      rank,
      itemName(now ?? { item, signal }, health),
      now && tally(now),
      ranged && now?.interval && interval(now, threshold(health)),
      write((forecast ? current?.score : null) ?? score),
      now ? chanceBar(now.p_popular) : "–",
    ];
  });
  const key = ranged ? "An item will probably end within its bar, and the shaded end is popular." : "";
  return [
    table("list", columns, rows, link("", { signal, venue, category })),
    h("p.note.foot", `${meaning} ${key} Rows keep their places while the pointer is on them. As of ${moment(board.ts)}.`),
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
      stat("Waiting", compact(samples.at(-1)?.lag)),
      stat("Rejected", whole(rejected(health)))),
    samples.length > 1 && timeline(samples, "rate", "Events a second", "slim"),
  ];
}
