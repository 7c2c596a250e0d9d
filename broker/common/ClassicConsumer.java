import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Consumes the way an existing Java application does: a push consumer of the version's own client.
 *
 * <pre>
 * --topic NAME          required
 * --group NAME          required
 * --namesrv-port N      9876, on 127.0.0.1
 * --mode MODE           concurrently (default) or orderly: which kind of listener
 * --retry KEY           fail this key. A concurrent listener sends it to %RETRY%. An orderly one tries it once more,
 *                       and then sends it to %DLQ%
 * --dead KEY            in a concurrent listener, give this key up, which sends it to %DLQ%
 * --hang KEY            never finish this key, which holds its queue's offset back
 * --until-offset N      finish nothing from this offset of each queue on
 * </pre>
 *
 * Prints "READY clientId", and then "HANDLED key", "RETRY key" or "DEAD key" for each message.
 * SIGTERM stores the offsets and ends it.
 */
public class ClassicConsumer {
    private static final List<String> FLAGS = List.of(
        "--topic", "--group", "--namesrv-port", "--mode", "--retry", "--dead", "--hang", "--until-offset");
    /** Each unfinished message holds a thread. */
    private static final int THREADS = 256;

    private enum Result { HANDLED, RETRY, DEAD }

    private final Map<String, String> options = new HashMap<>();

    public static void main(String[] args) {
        try {
            new ClassicConsumer(args).run();
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    private ClassicConsumer(String[] args) {
        for (int i = 0; i < args.length; i += 2) {
            if (i + 1 == args.length || !FLAGS.contains(args[i])) {
                throw new IllegalArgumentException("unknown or incomplete option " + args[i]);
            }
            options.put(args[i], args[i + 1]);
        }
        if (!options.containsKey("--topic") || !options.containsKey("--group")) {
            throw new IllegalArgumentException("--topic NAME and --group NAME are required");
        }
    }

    private void run() throws Exception {
        // Keeps the client's logs out of the home folder.
        System.setProperty("user.home", Path.of(System.getProperty("java.io.tmpdir"), "rocketmq-classic-consumer").toString());

        var consumer = new DefaultMQPushConsumer(options.get("--group"));
        consumer.setNamesrvAddr("127.0.0.1:" + options.getOrDefault("--namesrv-port", "9876"));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setConsumeThreadMin(THREADS);
        consumer.setConsumeThreadMax(THREADS);
        consumer.subscribe(options.get("--topic"), "*");
        switch (options.getOrDefault("--mode", "concurrently")) {
            case "concurrently" -> consumer.registerMessageListener((MessageListenerConcurrently) this::consumeConcurrently);
            case "orderly" -> {
                consumer.setMaxReconsumeTimes(1);
                consumer.registerMessageListener((MessageListenerOrderly) this::consumeOrderly);
            }
            default -> throw new IllegalArgumentException("--mode is concurrently or orderly");
        }
        consumer.start();
        Runtime.getRuntime().addShutdownHook(new Thread(consumer::shutdown));
        System.out.println("READY " + consumer.buildMQClientId());
    }

    private ConsumeConcurrentlyStatus consumeConcurrently(List<MessageExt> messages, ConsumeConcurrentlyContext context) {
        Result result = handle(messages.get(0));
        if (result == Result.DEAD) {
            context.setDelayLevelWhenNextConsume(-1);
        }
        return result == Result.HANDLED ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER;
    }

    private ConsumeOrderlyStatus consumeOrderly(List<MessageExt> messages, ConsumeOrderlyContext context) {
        return handle(messages.get(0)) == Result.HANDLED
            ? ConsumeOrderlyStatus.SUCCESS
            : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT;
    }

    private Result handle(MessageExt message) {
        String key = String.valueOf(message.getKeys());
        long until = Long.parseLong(options.getOrDefault("--until-offset", String.valueOf(Long.MAX_VALUE)));
        if (key.equals(options.get("--hang")) || message.getQueueOffset() >= until) {
            hang();
        }
        Result result = key.equals(options.get("--dead")) ? Result.DEAD
            : key.equals(options.get("--retry")) ? Result.RETRY
            : Result.HANDLED;
        System.out.println(result + " " + key);
        return result;
    }

    private static void hang() {
        while (true) {
            try {
                new CountDownLatch(1).await();
            } catch (InterruptedException shuttingDown) {
                // Returning would report a result for the message.
            }
        }
    }
}
