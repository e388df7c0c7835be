import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.concurrent.ConcurrentHashMap;

/** Every voter's NCM weights, on the heap, so that a prediction needs no shuffle. One thread may write. */
final class Weights {
    private static final class Voter {
        double agreement, dissent;
        int evidence;
    }

    private final ConcurrentHashMap<String, Voter> voters = new ConcurrentHashMap<>(1 << 20);
    private int packedSize;

    /** The conformer weight less the maverick weight. */
    double lean(String user) {
        Voter voter = voters.get(user);
        return voter == null ? 0 : (voter.agreement - voter.dissent) / (4 + voter.evidence);
    }

    void add(String user, double evidence) {
        Voter voter = voter(user);
        voter.agreement += Math.max(evidence, 0);
        voter.dissent += Math.max(-evidence, 0);
        voter.evidence++;
    }

    byte[] pack() {
        ByteBuffer packed = ByteBuffer.allocate(packedSize);
        voters.forEach((user, voter) -> {
            byte[] name = user.getBytes(UTF_8);
            packed.putShort((short) name.length).put(name);
            packed.putDouble(voter.agreement).putDouble(voter.dissent).putInt(voter.evidence);
        });
        return packed.array();
    }

    void unpack(byte[] bytes) {
        for (ByteBuffer packed = ByteBuffer.wrap(bytes); packed.hasRemaining(); ) {
            byte[] name = new byte[packed.getShort()];
            packed.get(name);
            Voter voter = voter(new String(name, UTF_8));
            voter.agreement = packed.getDouble();
            voter.dissent = packed.getDouble();
            voter.evidence = packed.getInt();
        }
    }

    private Voter voter(String user) {
        Voter voter = voters.get(user);
        if (voter == null) {
            voters.put(user, voter = new Voter());
            packedSize += 22 + user.getBytes(UTF_8).length;
        }
        return voter;
    }
}
