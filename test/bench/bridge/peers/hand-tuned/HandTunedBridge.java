import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.http.apache.ApacheHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.sqs.SqsClient;
import software.amazon.awssdk.services.sqs.model.SendMessageBatchRequest;
import software.amazon.awssdk.services.sqs.model.SendMessageBatchRequestEntry;

/**
 * The bridge that a Java team would write for speed: bare bodies in full batches, with no envelope and no metrics.
 * Arguments: NAME_SERVER GROUP TOPIC SQS_ENDPOINT. It runs until its standard input ends.
 */
public class HandTunedBridge {
    private static final int THREADS = 32;

    public static void main(String[] args) throws Exception {
        String nameServer = args[0], group = args[1], topic = args[2], endpoint = args[3];
        String queueUrl = endpoint + "/000000000000/" + group;
        SqsClient sqs = SqsClient.builder()
            .endpointOverride(URI.create(endpoint))
            .region(Region.US_EAST_1)
            .credentialsProvider(StaticCredentialsProvider.create(AwsBasicCredentials.create("test", "test")))
            .httpClientBuilder(ApacheHttpClient.builder().maxConnections(64))
            // Splashdown's bridge does not check SQS's MD5 either.
            .checksumValidationEnabled(false)
            .build();

        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.setNamesrvAddr(nameServer);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        // A pull makes three full calls.
        consumer.setPullBatchSize(30);
        consumer.setConsumeMessageBatchMaxSize(10);
        consumer.setPullThresholdForQueue(200);
        consumer.setConsumeThreadMin(THREADS);
        consumer.setConsumeThreadMax(THREADS);
        consumer.subscribe(topic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> send(sqs, queueUrl, messages));
        consumer.start();

        System.in.readAllBytes();
        System.exit(0);
    }

    /** If it throws, the client treats that as RECONSUME_LATER. */
    private static ConsumeConcurrentlyStatus send(SqsClient sqs, String queueUrl, List<MessageExt> messages) {
        List<SendMessageBatchRequestEntry> entries = new ArrayList<>(messages.size());
        for (MessageExt message : messages) {
            entries.add(SendMessageBatchRequestEntry.builder()
                .id(Integer.toString(entries.size()))
                .messageBody(new String(message.getBody(), StandardCharsets.UTF_8))
                .build());
        }
        var request = SendMessageBatchRequest.builder().queueUrl(queueUrl).entries(entries).build();
        return sqs.sendMessageBatch(request).failed().isEmpty()
            ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS
            : ConsumeConcurrentlyStatus.RECONSUME_LATER;
    }
}
