import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.AutoOffsetReset;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.TimestampExtractor;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** The vote job on Kafka Streams. Arguments: broker, topic, name, folder, memory|rocksdb, throughput|latency. */
public final class StreamsJob {
    private static final Weights WEIGHTS = new Weights();

    public static void main(String[] arguments) {
        String name = arguments[2];
        boolean inMemory = arguments[4].equals("memory"), hurried = arguments[5].equals("latency");

        Deserializer<Event> events = (topic, message) -> Event.parse(message);
        TimestampExtractor eventTime = (record, previous) -> ((Event) record.value()).ts;
        Topology topology = new Topology()
                .addSource(AutoOffsetReset.earliest(), "votes", eventTime,
                        new ByteArrayDeserializer(), events, arguments[1])
                .addProcessor("items", Items::new, "votes")
                .addStateStore(store("items", inMemory).withCachingEnabled(), "items")
                .addStateStore(store("deadlines", inMemory), "items")
                .addSink("predictions", name + ".predictions", new StringSerializer(), new ByteArraySerializer(), "items")
                .addSink("evidence", name + ".evidence", new StringSerializer(), new ByteArraySerializer(), "items")
                // Every instance reads all the evidence, and reads it again on a restart to rebuild its weights.
                .addGlobalStore(store("weights", true).withLoggingDisabled(), "settled", new StringDeserializer(),
                        new ByteArrayDeserializer(), name + ".evidence", "teach", Teacher::new);

        Properties settings = new Properties();
        settings.put("application.id", name);
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", arguments[3]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", 5000);
        settings.put("statestore.cache.max.bytes", 512 << 20);
        settings.put("max.task.idle.ms", -1);
        settings.put("consumer.session.timeout.ms", 6000);
        settings.put("consumer.heartbeat.interval.ms", 2000);
        settings.put("consumer.max.poll.records", 5000);
        settings.put("producer.transaction.timeout.ms", 30_000);
        settings.put("producer.batch.size", 256 << 10);
        settings.put("producer.max.request.size", 8 << 20);
        settings.put("producer.linger.ms", hurried ? 0 : 100);
        new KafkaStreams(topology, settings).start();
    }

    private static StoreBuilder<KeyValueStore<byte[], byte[]>> store(String name, boolean inMemory) {
        return Stores.keyValueStoreBuilder(
                inMemory ? Stores.inMemoryKeyValueStore(name) : Stores.persistentKeyValueStore(name),
                Serdes.ByteArray(), Serdes.ByteArray());
    }

    private static final class Teacher implements Processor<String, byte[], Void, Void> {
        @Override
        public void process(Record<String, byte[]> settled) {
            new Item(settled.value()).teach(WEIGHTS);
        }
    }

    private static final class Items extends ContextualProcessor<byte[], Event, String, byte[]> {
        private KeyValueStore<byte[], byte[]> items;
        private KeyValueStore<byte[], byte[]> deadlines; // deadline and item, in that order, to item

        @Override
        public void init(ProcessorContext<String, byte[]> context) {
            super.init(context);
            items = context.getStateStore("items");
            deadlines = context.getStateStore("deadlines");
            context.schedule(Duration.ofHours(1), PunctuationType.STREAM_TIME, this::settle);
        }

        @Override
        public void process(Record<byte[], Event> record) {
            Event event = record.value();
            byte[] key = record.key(), stored = items.get(key);
            Item item = stored == null ? Item.open(event) : new Item(stored);
            if (stored == null) deadlines.put(deadlineKey(item.deadline(), key), key);
            if (item.count(event) || stored == null) {
                publish(event.item, item.predict(event.item, event.ts, WEIGHTS), event.ts);
                items.put(key, item.bytes());
            }
        }

        private void settle(long now) {
            List<KeyValue<byte[], byte[]>> due = new ArrayList<>();
            try (var range = deadlines.range(null, deadlineKey(now, new byte[0]))) {
                range.forEachRemaining(due::add);
            }
            for (var entry : due) {
                String id = new String(entry.value, UTF_8);
                Item item = new Item(items.get(entry.value));
                publish(id, item.outcome(id), now);
                if (item.teaches()) context().forward(new Record<>(id, item.bytes(), now), "evidence");
                items.put(entry.value, Item.settled());
                deadlines.delete(entry.key);
            }
        }

        private void publish(String id, String record, long ts) {
            if (record != null) context().forward(new Record<>(id, record.getBytes(UTF_8), ts), "predictions");
        }

        private static byte[] deadlineKey(long deadline, byte[] item) {
            return ByteBuffer.allocate(8 + item.length).putLong(deadline).put(item).array();
        }
    }
}
