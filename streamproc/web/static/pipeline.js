// Throughput, lag and rejections.

import { timeline } from "./charts.js";
import { h } from "./dom.js";
import { compact, finePercent, moment, prose, whole } from "./format.js";
import { card, counted, empty, heading, stat, table, unknown } from "./parts.js";

export const pipeline = {
  title: "Pipeline",
  render({ health }) {
    const top = heading("Pipeline", "Events on their way from Kafka to the lists.");
    if (!health?.status) return [top, h("div.card", unknown())];
    const { status, samples, rejections } = health;
    const counts = counted(health) ?? {};
    const share = (count) => counts.events > 0 && `${finePercent(count / counts.events)} of all events`;
    const plot = (field, name) => card(name, samples.length > 1 ? timeline(samples, field, name) : empty("No samples yet"));
    const service = (state) => h(state === "ok" ? "span.up" : "span.down", state === "ok" ? "Connected" : state);
    const facts = {
      Name: health.name,
      Kafka: service(status.kafka),
      Redis: service(status.redis),
      Workers: whole(counts.workers),
      "Open items": whole(counts.open_items),
      "Stream time": moment(status.stream_time),
    };
    return [
      top,
      h("div.stats",
        stat("Events a second", compact(samples.at(-1)?.rate), `${whole(counts.events)} in all`),
        stat("Waiting", whole(status.lag), "Sent, but not yet counted"),
        stat("Late", whole(counts.late), share(counts.late)),
        stat("Rejected", whole(counts.rejected), share(counts.rejected))),
      status.advice.length > 0 && card("What to fix", h("ul", status.advice.map((sentence) => h("li", prose(sentence))))),
      h("div.halves",
        plot("rate", "Events a second"),
        plot("lag", "Events waiting"),
        card("Why events were rejected",
          rejections.length
            ? table("plain", [["Reason", "name"], ["Lately", "number"]], rejections.map(({ reason, count }) => [reason, prose(reason), whole(count)]))
            : empty("No recent rejections", "Events that the workers cannot read are counted here.")),
        card("Services", h("dl", Object.entries(facts).map(([name, value]) => [h("dt", name), h("dd", value)])))),
    ];
  },
};
