import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.ObjIntConsumer;

/**
 * An item and its ballots, worked on in packed form, so that a state store never serialises them.
 * The first ballot names the author, and never holds a vote.
 */
final class Item {
    static final int EARLY_VOTES = 5;
    static final int MIN_VOTES = 8;
    static final long HORIZON = 7 * 86_400_000L;

    // Offsets in the header, then in a ballot.
    private static final int DEADLINE = 0, UP = 8, DOWN = 12, PREDICTIONS = 16, BALLOTS = 20;
    private static final int HASH = 0, TS = 4, VALUE = 12, LENGTH = 13, USER = 15;

    private ByteBuffer packed;

    Item(byte[] bytes) {
        packed = ByteBuffer.wrap(bytes);
    }

    static Item open(Event first) {
        Item item = new Item(new byte[BALLOTS]);
        item.packed.putLong(DEADLINE, first.ts + HORIZON);
        String author = first.post ? first.user : "";
        item.append(author.hashCode(), author.getBytes(UTF_8));
        return item;
    }

    /** What is kept of a settled item: every vote is past its deadline. */
    static byte[] settled() {
        return new byte[BALLOTS];
    }

    byte[] bytes() {
        return packed.array();
    }

    long deadline() {
        return packed.getLong(DEADLINE);
    }

    /** Counts a vote, and says whether the item changed. A user's latest vote wins, and then the lowest. */
    boolean count(Event vote) {
        if (vote.post || vote.ts >= deadline()) return false;
        int at = ballot(vote.user);
        long ts = packed.getLong(at + TS);
        byte old = packed.get(at + VALUE);
        if (at == BALLOTS || vote.ts < ts || vote.ts == ts && vote.value >= old) return false;
        tally(old, -1);
        tally(vote.value, 1);
        packed.putLong(at + TS, vote.ts).put(at + VALUE, vote.value);
        return true;
    }

    /** The prediction that the last vote has made due, or null. */
    String predict(String id, long ts, Weights weights) {
        int revision = packed.getInt(PREDICTIONS);
        if (standing() < EARLY_VOTES << revision) return null;
        packed.putInt(PREDICTIONS, revision + 1);
        double[] score = {0};
        forEachVote((user, value) -> score[0] += weights.lean(user) * value);
        return record("prediction", id, ts) + ",\"revision\":" + revision + ",\"score\":" + (float) score[0] + "}";
    }

    /** The outcome of a predicted item, or null. */
    String outcome(String id) {
        return packed.getInt(PREDICTIONS) == 0 ? null : record("outcome", id, deadline()) + "}";
    }

    boolean teaches() {
        return standing() >= MIN_VOTES;
    }

    void teach(Weights weights) {
        int net = packed.getInt(UP) - packed.getInt(DOWN);
        double popularity = (net == 0 ? 0.01 : net) / (standing() + 1);
        forEachVote((user, value) -> weights.add(user, value * popularity));
    }

    private int standing() {
        return packed.getInt(UP) + packed.getInt(DOWN);
    }

    private void tally(int value, int step) {
        int field = value > 0 ? UP : DOWN;
        if (value != 0) packed.putInt(field, packed.getInt(field) + step);
    }

    private int ballot(String user) {
        int hash = user.hashCode();
        byte[] name = user.getBytes(UTF_8), bytes = bytes();
        for (int at = BALLOTS; at < bytes.length; at = next(at)) {
            if (packed.getInt(at + HASH) == hash && Arrays.equals(bytes, at + USER, next(at), name, 0, name.length)) {
                return at;
            }
        }
        return append(hash, name);
    }

    private int append(int hash, byte[] name) {
        int at = packed.capacity();
        packed = ByteBuffer.wrap(Arrays.copyOf(bytes(), at + USER + name.length));
        packed.putInt(at + HASH, hash).putShort(at + LENGTH, (short) name.length).put(at + USER, name);
        return at;
    }

    private int next(int at) {
        return at + USER + packed.getShort(at + LENGTH);
    }

    private void forEachVote(ObjIntConsumer<String> action) {
        for (int at = BALLOTS; at < packed.capacity(); at = next(at)) {
            byte value = packed.get(at + VALUE);
            if (value != 0) action.accept(new String(bytes(), at + USER, packed.getShort(at + LENGTH), UTF_8), value);
        }
    }

    private String record(String kind, String id, long ts) {
        String item = new String(JsonStringEncoder.getInstance().quoteAsString(id));
        return "{\"kind\":\"" + kind + "\",\"item\":\"" + item + "\",\"ts\":" + ts
                + ",\"up\":" + packed.getInt(UP) + ",\"down\":" + packed.getInt(DOWN);
    }
}
