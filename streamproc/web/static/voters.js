// The spread of conformers and mavericks.

import { leaning, spread } from "./charts.js";
import { h } from "./dom.js";
import { percent, plural, whole } from "./format.js";
import { card, counted, empty, heading, stat, unknown } from "./parts.js";

const GROUPS = {
  maverick: ["Mavericks", "Tend to vote against the final verdict. Their down vote can be good news."],
  undecided: ["In between", "Side with the crowd about half of the time."],
  conformer: ["Conformers", "Tend to vote as the crowd will. Their early votes point the way."],
};

function census(health) {
  const counts = health?.status?.spread ?? [];
  const sizes = { maverick: 0, undecided: 0, conformer: 0 };
  counts.forEach((count, index) => (sizes[leaning((index + 0.5) / counts.length)] += count));
  return { counts, sizes, total: sizes.maverick + sizes.undecided + sizes.conformer };
}

export function voterSummary(health, kind) {
  const { counts, sizes, total } = census(health);
  if (!counted(health)) return unknown();
  if (!total) return empty("No voter has a profile yet", "A voter gets one when an item they voted on settles.");
  return [
    h("p.label", `${plural(total, "voter")}: ${percent(sizes.conformer / total)} conformers, ${percent(sizes.maverick / total)} mavericks`),
    spread(counts, kind),
  ];
}

export const voters = {
  title: "Voters",
  render({ health }) {
    const { sizes, total } = census(health);
    return [
      heading("Voters", "Whose early votes foretell the crowd, learned from every settled item."),
      total > 0 && h("div.stats", Object.entries(GROUPS).map(([group, [name, meaning]]) => stat(name, whole(sizes[group]), meaning))),
      card("How often each voter sides with the crowd",
        voterSummary(health, "tall"),
        total > 0 && h("p.note", "The estimate runs from 0 to 1. A voter with only a few settled votes lands at either end. Each grid line is ten times the one below.")),
    ];
  },
};
