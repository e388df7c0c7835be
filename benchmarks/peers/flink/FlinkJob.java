import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The vote job on Flink in local mode. Arguments: broker, topic, name, folder, memory|rocksdb, throughput|latency. */
public final class FlinkJob {
    public static void main(String[] arguments) throws Exception {
        String predictions = arguments[2] + ".predictions";
        Path folder = Path.of(arguments[3]);
        boolean inMemory = arguments[4].equals("memory"), hurried = arguments[5].equals("latency");

        Configuration settings = new Configuration();
        settings.setString("state.backend.type", inMemory ? "hashmap" : "rocksdb");
        settings.setString("execution.checkpointing.incremental", String.valueOf(!inMemory));
        settings.setString("execution.checkpointing.interval", "30 s");
        settings.setString("execution.checkpointing.dir", folder.toUri().toString());
        settings.setString("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
        settings.setString("execution.buffer-timeout.interval", hurried ? "1 ms" : "100 ms");
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("pipeline.generic-types", "false");
        settings.setString("taskmanager.memory.managed.size", "1 gb");
        settings.setString("io.tmp.dirs", folder.toString());
        for (String host : List.of("rest.bind-address", "rest.address", "jobmanager.bind-host", "taskmanager.bind-host")) {
            settings.setString(host, "127.0.0.1");
        }
        lastCheckpoint(folder).ifPresent(path -> settings.setString("execution.state-recovery.path", path.toString()));

        KafkaSource<Event> source = KafkaSource.<Event>builder()
                .setBootstrapServers(arguments[0])
                .setTopics(arguments[1])
                .setProperty("max.poll.records", "5000")
                .setValueOnlyDeserializer(new AbstractDeserializationSchema<Event>() {
                    @Override
                    public Event deserialize(byte[] message) {
                        return Event.parse(message);
                    }
                })
                .build();
        KafkaRecordSerializationSchema<Tuple2<String, String>> keyedByItem = (record, context, ts) ->
                new ProducerRecord<>(predictions, record.f0.getBytes(UTF_8), record.f1.getBytes(UTF_8));
        KafkaSink<Tuple2<String, String>> sink = KafkaSink.<Tuple2<String, String>>builder()
                .setBootstrapServers(arguments[0])
                .setRecordSerializer(keyedByItem)
                .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
                .setProperty("batch.size", String.valueOf(256 << 10))
                .setProperty("linger.ms", hurried ? "0" : "100")
                .build();

        var environment = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        var eventTime = WatermarkStrategy.<Event>forMonotonousTimestamps().withTimestampAssigner((event, ts) -> event.ts);
        environment.fromSource(source, eventTime, "votes").keyBy(event -> event.item).process(new Items()).sinkTo(sink);
        environment.execute(arguments[2]);
    }

    private static Optional<Path> lastCheckpoint(Path folder) throws IOException {
        try (var files = Files.walk(folder)) {
            return files.filter(file -> file.endsWith("_metadata"))
                    .max(Comparator.comparingLong(file -> file.toFile().lastModified()));
        }
    }

    /** The weights are operator state. That holds at a parallelism of 1, and spares two shuffles by voter. */
    private static final class Items extends KeyedProcessFunction<String, Event, Tuple2<String, String>>
            implements CheckpointedFunction {
        private transient ValueState<byte[]> state;
        private transient ListState<byte[]> savedWeights;
        private transient Weights weights;

        @Override
        public void initializeState(FunctionInitializationContext context) throws Exception {
            state = context.getKeyedStateStore().getState(new ValueStateDescriptor<>("item", byte[].class));
            savedWeights = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("weights", byte[].class));
            weights = new Weights();
            savedWeights.get().forEach(weights::unpack);
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) throws Exception {
            savedWeights.update(List.of(weights.pack()));
        }

        @Override
        public void processElement(Event event, Context context, Collector<Tuple2<String, String>> out) throws IOException {
            byte[] stored = state.value();
            Item item = stored == null ? Item.open(event) : new Item(stored);
            if (stored == null) context.timerService().registerEventTimeTimer(item.deadline());
            if (item.count(event) || stored == null) {
                String prediction = item.predict(event.item, event.ts, weights);
                if (prediction != null) out.collect(Tuple2.of(event.item, prediction));
                state.update(item.bytes());
            }
        }

        @Override
        public void onTimer(long ts, OnTimerContext context, Collector<Tuple2<String, String>> out) throws IOException {
            Item item = new Item(state.value());
            String outcome = item.outcome(context.getCurrentKey());
            if (outcome != null) out.collect(Tuple2.of(context.getCurrentKey(), outcome));
            if (item.teaches()) item.teach(weights);
            state.update(Item.settled());
        }
    }
}
