import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;

/** A vote, or a post, whose `user` is its author. Public fields let Flink treat it as a POJO. */
public final class Event {
    private static final JsonFactory JSON = new JsonFactory();

    public boolean post;
    public String item;
    public String user;
    public byte value;
    public long ts;

    /** Reads the fields that the job needs with Jackson's streaming parser, which is its fastest. */
    public static Event parse(byte[] message) {
        Event event = new Event();
        try (JsonParser parser = JSON.createParser(message)) {
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (field) {
                    case "type" -> event.post = parser.getTextCharacters()[parser.getTextOffset()] == 'p';
                    case "item" -> event.item = parser.getText();
                    case "user", "author" -> event.user = parser.getText();
                    case "value" -> event.value = parser.getByteValue();
                    case "ts" -> event.ts = parser.getLongValue();
                    default -> parser.skipChildren();
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return event;
    }
}
