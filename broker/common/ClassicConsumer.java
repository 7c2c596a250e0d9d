import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Consumes the way an existing Java application does: a push consumer with a MessageListenerConcurrently.
 *
 * <pre>
 * --topic NAME          required
 * --group NAME          required
 * --namesrv-port N      9876, on 127.0.0.1
 * --retry KEY           fail this key, which sends it to %RETRY%
 * --dead KEY            give this key up, which sends it to %DLQ%
 * --hang KEY            never finish this key, which holds its queue's offset back
 * --until-offset N      finish nothing from this offset of each queue on
 * </pre>
 *
 * Prints "HANDLED key", "RETRY key" or "DEAD key" for each message. SIGTERM stores the offsets and ends it.
 */
public class ClassicConsumer implements MessageListenerConcurrently {
    private static final List<String> FLAGS = List.of(
        "--topic", "--group", "--namesrv-port", "--retry", "--dead", "--hang", "--until-offset");
    /** Each unfinished message holds a thread. */
    private static final int THREADS = 256;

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
        consumer.registerMessageListener(this);
        consumer.start();
        Runtime.getRuntime().addShutdownHook(new Thread(consumer::shutdown));
        System.out.println("READY");
    }

    @Override
    public ConsumeConcurrentlyStatus consumeMessage(List<MessageExt> messages, ConsumeConcurrentlyContext context) {
        MessageExt message = messages.get(0);
        String key = String.valueOf(message.getKeys());
        long until = Long.parseLong(options.getOrDefault("--until-offset", String.valueOf(Long.MAX_VALUE)));
        if (key.equals(options.get("--hang")) || message.getQueueOffset() >= until) {
            hang();
        }
        if (key.equals(options.get("--dead"))) {
            context.setDelayLevelWhenNextConsume(-1);
            System.out.println("DEAD " + key);
            return ConsumeConcurrentlyStatus.RECONSUME_LATER;
        }
        if (key.equals(options.get("--retry"))) {
            System.out.println("RETRY " + key);
            return ConsumeConcurrentlyStatus.RECONSUME_LATER;
        }
        System.out.println("HANDLED " + key);
        return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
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
