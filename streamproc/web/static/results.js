// How past predictions turned out.

import { calibration, interval, meter } from "./charts.js";
import { h } from "./dom.js";
import { finePercent, percent, plural, precise, score, whole } from "./format.js";
import { card, empty, heading, itemName, rangeColumn, signals, stat, table, threshold, unknown } from "./parts.js";

const FEW = 100;
const RIVALS = { count: "just counts the same votes", median: "expects the author's usual likes" };

export const results = {
  title: "Track record",
  slow: ({ signal }) => ({ results: ["results", { signal }] }),
  render({ results: past, health }, { signal }) {
    const top = heading("Track record", "Each item's first prediction, against how it ended.", signals("results", { signal }));
    if (!past?.items) return [top, h("div.card", past ? noResults() : unknown())];
    const { forecast, rival, rival_name: name } = past;
    return [
      top,
      h("p.card.verdict", past.verdict),
      h("div.stats",
        stat("Settled items", whole(past.items), past.items < FEW ? "Too few to judge by yet" : "The latest, up to 2,000"),
        stat("Pairs in the wrong order", finePercent(forecast.misordered), `${finePercent(rival.misordered)} for ${name}`),
        stat("Mean error", precise(forecast.error), `${precise(rival.error)} for ${name}`),
        past.coverage != null && stat("Ended inside the range", percent(past.coverage), "The aim is 80%")),
      h("div.columns",
        h("section.card.flush", h("h2", "Just settled"), recent(past, health)),
        h("div.stack",
          card("Against the plain way", ordering(past), h("p.note", h("code", name), ` ${RIVALS[name]}. A coin gets 50%.`)),
          card("Can the chances be trusted?",
            h("p.label", "Ended popular, by the chance given"),
            calibration(past.calibration),
            h("p.note", "A dot on the dashed line means that the chance was right. Larger dots hold more items, and hollow ones fewer than 20.")))),
    ];
  },
};

export const noResults = () => empty("Nothing has settled yet", "Predictions are graded when their items reach the horizon.");

/** The forecast's share of misordered pairs beside its rival's. */
export function ordering({ forecast, rival, rival_name: name, items }) {
  const most = Math.max(0.5, forecast.misordered, rival.misordered);
  const bar = (label, share, kind) => h("div.versus", h("span", label), meter(share / most, kind), h("b", finePercent(share)));
  return [
    h("p.label", `Pairs in the wrong order, of ${plural(items, "item")}`),
    bar("forecast", forecast.misordered, "fill"),
    bar(name, rival.misordered, "undecided"),
  ];
}

function recent({ recent: items, signal, rival_name: name }, health) {
  const votes = signal === "votes";
  const columns = [["Item", "name"], rangeColumn(signal, "Range and ending", ".wide"), [h("code", name), "number.wide"],
    ["Forecast", "number"], ["Ended", "number.score"]];
  return table("plain", columns, items.map((each) => [
    each.item,
    itemName({ ...each, signal }, health, each.popular && h("span.chip.good", "popular")),
    each.interval && interval(each, threshold(health), each.final),
    score(each.rival, signal),
    score(each.score, signal),
    votes ? score(each.final, signal) : whole(each.final),
  ]));
}
