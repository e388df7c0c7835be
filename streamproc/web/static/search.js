// Items found by their id or headline.

import { h } from "./dom.js";
import { chance, score } from "./format.js";
import { empty, heading, itemName, signals, table, tally, unknown } from "./parts.js";

const MOST = 50;

export const search = {
  title: "Search",
  slow: ({ signal, q }) => q && { found: ["search", { signal, q, limit: MOST }] },
  render({ found, health }, { signal, q }) {
    const columns = [["Item", "name"], [signal === "votes" ? "Votes" : "Likes", "count"], ["Forecast", "number.score"], ["Chance of popular", "odds"]];
    const rows = found?.items.map((each) => [each.item, itemName(each, health), tally(each), score(each.score, signal), chance(each.p_popular)]);
    return [
      heading(q ? ["Search for “", h("bdi", q), "”"] : "Search", "By id or headline, listed or not.", signals("search", { signal, q })),
      h("section.card.flush",
        q && !found ? unknown()
          : rows?.length ? table("list.unranked", columns, rows, q)
          : empty("No item matches", "Give an id, or words of a headline. An item that has ended is found only by its id."),
        rows?.length === MOST && h("p.note.foot", `Only ${MOST} are shown. Add a word to narrow them.`)),
    ];
  },
};
