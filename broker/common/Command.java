import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.common.TopicConfig;

/**
 * One line of --create, --create-from or --stdin. Repeating a command updates what it made.
 *
 * <pre>
 * topic NAME [queues=4] [read=QUEUES] [perm=6] [on=BROKER] [type=NORMAL|FIFO|DELAY|TRANSACTION|MIXED]
 *                       on every broker, unless one is named; 4.x has no types
 * group NAME [ordered=false] [retries=16]
 *                       5.5.0 refuses gRPC consumers whose group does not exist; 4.x has no ordered groups
 * user NAME password=P [allow=Topic:orders,Group:billing]
 *                       with --acl; grants Pub and Sub. On 4.x, a name and a password need 7 characters or more
 * stop SERVER           shuts it down cleanly: name-server-1, or on 4.x also broker-a or broker-a-slave
 * start SERVER
 * expire BROKER         only on 4.x: deletes its commit log files but the last, as retention would
 * </pre>
 */
record Command(String verb, String name, Map<String, String> fields) {
    private static final Map<String, List<String>> FIELDS = Map.of(
        "topic", List.of("queues", "read", "perm", "on", "type"),
        "group", List.of("ordered", "retries"),
        "user", List.of("password", "allow"),
        "stop", List.of(),
        "start", List.of(),
        "expire", List.of());

    static Command parse(String line) {
        String[] words = line.strip().split("\\s+");
        List<String> allowed = FIELDS.get(words[0]);
        if (allowed == null || words.length < 2) {
            throw new IllegalArgumentException("expected topic, group, user, stop, start or expire, and a name");
        }
        Map<String, String> fields = new HashMap<>();
        for (int i = 2; i < words.length; i++) {
            Options.putPair(fields, words[i]);
        }
        if (!allowed.containsAll(fields.keySet())) {
            throw new IllegalArgumentException("expected only " + allowed + ", got " + fields.keySet());
        }
        return new Command(words[0], words[1], fields);
    }

    int number(String field, int otherwise) {
        return fields.containsKey(field) ? Integer.parseInt(fields.get(field)) : otherwise;
    }

    TopicConfig topic() {
        int queues = number("queues", 4);
        return new TopicConfig(name, number("read", queues), queues, number("perm", 6));
    }

    /** What a user may use, such as "Topic:orders". */
    List<String> allowed() {
        String allow = fields.getOrDefault("allow", "");
        return allow.isEmpty() ? List.of() : List.of(allow.split(","));
    }
}
