import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.parser.Feature;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Sends the way an existing Java application does: over the remoting protocol, with the version's own client.
 * The client compresses bodies of 4 KiB and more by itself, except in batch mode.
 *
 * <pre>
 * --topic NAME          required
 * --namesrv-port N      9876, on 127.0.0.1
 * --body-file FILE      one body
 * --messages FILE       one message a line: tag, keys, shard and the body in base64, separated by tabs
 *                       Without either, each line of stdin is a body.
 * --compression TYPE    ZLIB (default), or from 4.9.4 on, LZ4 or ZSTD
 * --acl USER:PASSWORD   signs each request
 * --fastjson VERSION    1 or, on 5.x, 2: each body is JSON, and is sent as that library writes it from Java objects.
 *                       Decimals become BigDecimal, keys that are digits become Long, and equal maps become one object.
 * --count N             send the bodies N times over (1)
 * --tag TAG
 * --keys "K1 K2"        "{i}" here, in --shard and in properties becomes the message's number, from 0
 * --property KEY=VALUE  repeatable
 * --mode MODE           sync (default)
 *                       batch      32 messages a call, for preloading
 *                       selector   a MessageQueueSelector picks the queue from the hash of --shard
 *                       delay      held back for --delay-level (1 = 1 s, 2 = 5 s, ... 18 = 2 h)
 *                       commit     a transaction, committed
 *                       rollback   a transaction, rolled back
 * --shard KEY           for selector mode ("{i}")
 * --delay-level N       for delay mode (1)
 * </pre>
 *
 * Prints "SENT id queue offset" for each message (not in batch mode), then "DONE count". Exits 1 on any failure.
 */
public class ClassicProducer {
    private static final List<String> FLAGS = List.of(
        "--topic", "--namesrv-port", "--body-file", "--count", "--tag", "--keys", "--mode", "--shard", "--delay-level",
        "--messages", "--compression", "--fastjson", "--acl");
    private static final int BATCH_SIZE = 32;

    private record Draft(String tag, String keys, String shard, byte[] body) { }

    private final Map<String, String> options = new LinkedHashMap<>();
    private final Map<String, String> properties = new LinkedHashMap<>();

    public static void main(String[] args) {
        try {
            new ClassicProducer(args).run();
            System.exit(0);
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    private ClassicProducer(String[] args) {
        for (int i = 0; i < args.length; i += 2) {
            if (i + 1 < args.length && args[i].equals("--property") && args[i + 1].contains("=")) {
                String[] pair = args[i + 1].split("=", 2);
                properties.put(pair[0], pair[1]);
            } else if (i + 1 < args.length && FLAGS.contains(args[i])) {
                options.put(args[i], args[i + 1]);
            } else {
                throw new IllegalArgumentException("unknown or incomplete option " + args[i]);
            }
        }
        if (!options.containsKey("--topic")) {
            throw new IllegalArgumentException("--topic NAME is required");
        }
    }

    private void run() throws Exception {
        // Keeps the client's logs out of the home folder.
        System.setProperty("user.home", Path.of(System.getProperty("java.io.tmpdir"), "rocketmq-classic-producer").toString());
        String compression = options.getOrDefault("--compression", "ZLIB");
        if (!compression.equals("ZLIB")) {
            // An older client would ignore the setting.
            need("org.apache.rocketmq.common.compression.CompressionType", compression + " compression");
        }
        System.setProperty("rocketmq.message.compressType", compression);

        String mode = options.getOrDefault("--mode", "sync");
        List<Draft> drafts = readDrafts();
        int total = drafts.size() * Integer.parseInt(options.getOrDefault("--count", "1"));

        DefaultMQProducer producer = switch (mode) {
            case "sync", "batch", "selector", "delay" -> new DefaultMQProducer("classic-producer", signer());
            case "commit" -> transactional(LocalTransactionState.COMMIT_MESSAGE);
            case "rollback" -> transactional(LocalTransactionState.ROLLBACK_MESSAGE);
            default -> throw new IllegalArgumentException("unknown mode " + mode);
        };
        producer.setNamesrvAddr("127.0.0.1:" + options.getOrDefault("--namesrv-port", "9876"));
        producer.setSendMsgTimeout(15_000);
        producer.start();
        try {
            awaitRoute(producer);
            List<Message> batch = new ArrayList<>();
            for (int i = 0; i < total; i++) {
                Draft draft = drafts.get(i % drafts.size());
                Message message = message(draft, i);
                if (!mode.equals("batch")) {
                    SendResult result = checked(sendOne(producer, mode, message, numbered(draft.shard, i)));
                    System.out.printf("SENT %s %d %d%n",
                        result.getMsgId(), result.getMessageQueue().getQueueId(), result.getQueueOffset());
                    continue;
                }
                batch.add(message);
                if (batch.size() == BATCH_SIZE || i == total - 1) {
                    checked(producer.send(batch));
                    batch.clear();
                }
            }
            if (producer instanceof TransactionMQProducer) {
                // Commit and rollback are one-way calls, which an immediate shutdown could drop.
                Thread.sleep(500);
            }
        } finally {
            producer.shutdown();
        }
        System.out.println("DONE " + total);
    }

    /** A client whose first look-up times out, as it can on a busy machine, assumes a default topic's queues. */
    private void awaitRoute(DefaultMQProducer producer) {
        for (int tries = 0; tries < 5; tries++) {
            try {
                producer.fetchPublishMessageQueues(options.get("--topic"));
                return;
            } catch (MQClientException noRoute) {
                // If the topic does not exist, the send creates it or says so.
            }
        }
    }

    private SendResult sendOne(DefaultMQProducer producer, String mode, Message message, String shard) throws Exception {
        switch (mode) {
            case "selector":
                return producer.send(message,
                    (queues, unused, key) -> queues.get(Math.floorMod(key.hashCode(), queues.size())), shard);
            case "delay":
                message.setDelayTimeLevel(Integer.parseInt(options.getOrDefault("--delay-level", "1")));
                return producer.send(message);
            case "commit", "rollback":
                return producer.sendMessageInTransaction(message, null);
            default:
                return producer.send(message);
        }
    }

    private Message message(Draft draft, int index) throws ReflectiveOperationException {
        Message message = new Message(options.get("--topic"), draft.tag, bodyOf(draft));
        if (!draft.keys.isEmpty()) {
            message.setKeys(numbered(draft.keys, index));
        }
        properties.forEach((key, value) -> message.putUserProperty(key, numbered(value, index)));
        return message;
    }

    private byte[] bodyOf(Draft draft) throws ReflectiveOperationException {
        if (!options.containsKey("--fastjson")) {
            return draft.body;
        }
        Object value = asJavaObjects(JSON.parse(draft.body, Feature.OrderedField), new HashMap<>());
        return switch (options.get("--fastjson")) {
            case "1" -> JSON.toJSONBytes(value);
            case "2" -> (byte[]) need("com.alibaba.fastjson2.JSON", "fastjson 2")
                .getMethod("toJSONBytes", Object.class).invoke(null, value);
            default -> throw new IllegalArgumentException("--fastjson is 1 or 2");
        };
    }

    private static Object asJavaObjects(Object json, Map<Object, Object> maps) {
        if (json instanceof List<?> list) {
            return list.stream().map(item -> asJavaObjects(item, maps)).toList();
        }
        if (!(json instanceof Map<?, ?> fields)) {
            return json;
        }
        Map<Object, Object> map = new LinkedHashMap<>();
        fields.forEach((key, value) ->
            map.put(key.toString().matches("\\d+") ? Long.valueOf(key.toString()) : key, asJavaObjects(value, maps)));
        return maps.computeIfAbsent(map, first -> first);
    }

    private List<Draft> readDrafts() throws IOException {
        if (options.containsKey("--messages")) {
            return Files.readAllLines(Path.of(options.get("--messages"))).stream()
                .map(line -> line.split("\t"))
                .map(fields -> new Draft(fields[0], fields[1], fields[2], Base64.getDecoder().decode(fields[3])))
                .toList();
        }
        return readBodies().stream()
            .map(body -> new Draft(
                options.get("--tag"), options.getOrDefault("--keys", ""), options.getOrDefault("--shard", "{i}"), body))
            .toList();
    }

    private List<byte[]> readBodies() throws IOException {
        if (options.containsKey("--body-file")) {
            return List.of(Files.readAllBytes(Path.of(options.get("--body-file"))));
        }
        return new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines()
            .filter(line -> !line.isEmpty())
            .map(line -> line.getBytes(StandardCharsets.UTF_8))
            .toList();
    }

    /** A producer whose local transaction, and any later check-back, always ends the same way. */
    private TransactionMQProducer transactional(LocalTransactionState outcome) {
        var producer = new TransactionMQProducer("classic-transaction-producer", signer());
        producer.setTransactionListener(new TransactionListener() {
            @Override public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
                return outcome;
            }

            @Override public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return outcome;
            }
        });
        return producer;
    }

    private AclClientRPCHook signer() {
        if (!options.containsKey("--acl")) {
            return null;
        }
        String[] user = Options.splitInTwo(options.get("--acl"), ":");
        return new AclClientRPCHook(new SessionCredentials(user[0], user[1]));
    }

    /** A class that only some versions of the client come with. */
    private static Class<?> need(String className, String feature) {
        try {
            return Class.forName(className);
        } catch (ClassNotFoundException missing) {
            throw new IllegalArgumentException("the Java client " + System.getProperty("loopback.version") + " has no " + feature);
        }
    }

    private static SendResult checked(SendResult result) {
        if (result.getSendStatus() != SendStatus.SEND_OK) {
            throw new IllegalStateException("send failed: " + result);
        }
        return result;
    }

    private static String numbered(String template, int index) {
        return template.replace("{i}", String.valueOf(index));
    }
}
