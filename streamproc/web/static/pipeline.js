// Throughput, lag and rejections.

import { timeline } from "./charts.js";
import { h } from "./dom.js";
import { compact, finePercent, moment, prose, whole } from "./format.js";
import { card, counted, empty, heading, stat, table, unknown } from "./parts.js";

const SOURCES = { kafka: "Kafka", http: "HTTP" };

/** By the workers, and by this server since it started. */
export const rejected = (health) => health?.rejections.reduce((sum, { count }) => sum + count, 0);

export const pipeline = {
  title: "Pipeline",
  render({ health }) {
    const top = heading("Pipeline", "Events on their way from Kafka to the lists.");
    if (!health?.status) return [top, h("div.card", unknown())];
    const { status, samples, rejections, outage } = health;
    const byHttp = rejected({ rejections: rejections.filter(({ source }) => source === "http") });
    // While a service is down, the workers only wait for it.
    const advice = outage ? [outage] : status.advice;
    const counts = counted(health) ?? {};
    const share = (count) => counts.events > 0 && `${finePercent(count / counts.events)} of all events`;
    const plot = (field, name) => card(name, samples.length > 1 ? timeline(samples, field, name) : empty("No samples yet"));
    const service = (state) => h(state === "ok" ? "span.up" : "span.down", state === "ok" ? "Connected" : state);
    const facts = {
      Name: health.name,
      Kafka: service(status.kafka),
      Redis: service(status.redis),
      Workers: whole(outage ? null : counts.workers),
      "Open items": whole(counts.open_items),
      "Unlisted as undated": whole(counts.undated),
      "Stream time": moment(status.stream_time),
    };
    return [
      top,
      h("div.stats",
        stat("Events a second", compact(samples.at(-1)?.rate), `${whole(counts.events)} in all`),
        stat("Waiting", whole(samples.at(-1)?.lag), "Sent, but not yet counted"),
        stat("Late", whole(counts.late), share(counts.late)),
        stat("Rejected", whole(rejected(health)), byHttp ? `${whole(byHttp)} of them over HTTP` : share(counts.rejected))),
      advice.length > 0 && card("What to fix", h("ul", advice.map((sentence) => h("li", prose(sentence))))),
      h("div.halves",
        plot("rate", "Events a second"),
        plot("lag", "Events waiting"),
        card("Why events were rejected",
          rejections.length
            ? table("plain", [["Reason", "name"], ["Came by", "number"], ["Events", "number"]],
                rejections.map(({ reason, count, source }) => [source + reason, prose(reason), SOURCES[source], whole(count)]))
            : empty("Nothing has been rejected", "Bad events are counted here, whether they came by Kafka or to this server.")),
        card("Services", h("dl", Object.entries(facts).map(([name, value]) => [h("dt", name), h("dd", value)])))),
    ];
  },
};
