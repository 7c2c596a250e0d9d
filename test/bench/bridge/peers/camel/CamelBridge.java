import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.camel.Exchange;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.main.Main;
import software.amazon.awssdk.services.sqs.model.SendMessageBatchResponse;

/**
 * Apache Camel's two routes from RocketMQ to SQS that lose nothing. Both send bare bodies.
 * Arguments: NAME_SERVER GROUP TOPIC SQS_ENDPOINT single|batched. It runs until its standard input ends.
 */
public class CamelBridge extends RouteBuilder {
    private static final String SENT = "sent";

    private final String source;
    private final String queue;
    private final boolean batched;

    /** The bodies of one call to SQS. Their threads wait until it is sent. */
    private record Batch(List<String> bodies, List<CompletableFuture<?>> waiting) { }

    public static void main(String[] args) throws Exception {
        Main main = new Main();
        main.configure().addRoutesBuilder(new CamelBridge(args[0], args[1], args[2], args[3], args[4]));
        main.start();
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    private CamelBridge(String nameServer, String group, String topic, String endpoint, String mode) {
        source = "rocketmq:%s?namesrvAddr=%s&consumerGroup=%s".formatted(topic, nameServer, group);
        queue = "aws2-sqs:%s?region=us-east-1&accessKey=test&secretKey=test".formatted(group)
            + "&overrideEndpoint=true&uriEndpointOverride=%s&queueUrl=%1$s/000000000000/%s".formatted(endpoint, group);
        batched = mode.equals("batched");
    }

    @Override
    public void configure() {
        // By default, Camel acknowledges a message that it could not send.
        errorHandler(defaultErrorHandler().maximumRedeliveries(-1));
        if (batched) {
            sendBatches();
        } else {
            from(source).removeHeaders("*").to(queue);
        }
    }

    /** The aggregator returns at once, which would acknowledge a message that is only in memory. So each thread waits. */
    private void sendBatches() {
        from(source)
            .removeHeaders("*")
            .process(exchange -> exchange.setProperty(SENT, new CompletableFuture<>()))
            .to("direct:batch")
            .process(exchange -> exchange.getProperty(SENT, CompletableFuture.class).join());

        from("direct:batch")
            .aggregate(constant(true), CamelBridge::add)
            .completionSize(10)
            .completionTimeout(20)
            .completionTimeoutCheckerInterval(20)
            .parallelProcessing()
            .to("direct:send");

        // With no error handler here, a redelivery repeats the whole route: the call together with its check.
        from("direct:send")
            .errorHandler(noErrorHandler())
            .process(exchange -> exchange.getIn().setBody(exchange.getProperty(SENT, Batch.class).bodies()))
            .to(queue + "&operation=sendBatchMessage")
            .process(CamelBridge::release);
    }

    private static Exchange add(Exchange first, Exchange next) {
        CompletableFuture<?> sent = next.getProperty(SENT, CompletableFuture.class);
        if (first == null) {
            next.setProperty(SENT, new Batch(new ArrayList<>(), new ArrayList<>()));
        }
        Exchange result = first == null ? next : first;
        Batch batch = result.getProperty(SENT, Batch.class);
        batch.bodies().add(next.getIn().getBody(String.class));
        batch.waiting().add(sent);
        return result;
    }

    private static void release(Exchange exchange) {
        if (!exchange.getMessage().getBody(SendMessageBatchResponse.class).failed().isEmpty()) {
            throw new IllegalStateException("SQS refused a message");
        }
        exchange.getProperty(SENT, Batch.class).waiting().forEach(sent -> sent.complete(null));
    }
}
