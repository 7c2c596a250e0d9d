import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.rocketmq.auth.authentication.enums.UserType;
import org.apache.rocketmq.auth.authentication.model.User;
import org.apache.rocketmq.auth.authorization.enums.Decision;
import org.apache.rocketmq.auth.authorization.model.Acl;
import org.apache.rocketmq.auth.authorization.model.Resource;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.common.action.Action;
import org.apache.rocketmq.common.namesrv.NamesrvConfig;
import org.apache.rocketmq.namesrv.NamesrvController;
import org.apache.rocketmq.proxy.ProxyStartup;
import org.apache.rocketmq.proxy.grpc.ProxyAndTlsProtocolNegotiator;
import org.apache.rocketmq.proxy.grpc.interceptor.ContextInterceptor;
import org.apache.rocketmq.proxy.grpc.interceptor.GlobalExceptionInterceptor;
import org.apache.rocketmq.proxy.grpc.interceptor.HeaderInterceptor;
import org.apache.rocketmq.proxy.grpc.v2.GrpcMessagingApplication;
import org.apache.rocketmq.proxy.processor.DefaultMessagingProcessor;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.store.ha.DefaultHAService;

/**
 * RocketMQ 5: name servers, one broker and its gRPC proxy (LOCAL mode).
 *
 * The stock main classes bind every interface for gRPC, proxy remoting and replication, whatever the configuration
 * says. Here gRPC is bound by hand and the other two are left out.
 */
public class Loopback extends Launcher {
    /** Replaces the replication service. The store finds it through resources/META-INF/service (singular). */
    public static class NoReplication extends DefaultHAService {
        @Override public void start() { }
        @Override public void shutdown() { }
    }

    /** Reaches ProxyStartup's protected helpers. A class of its own, because loading it starts the logger. */
    private static class Startup extends ProxyStartup {
        static BrokerController createBroker(String... args) throws Exception {
            initConfiguration(parseCommandLineArgument(args));
            return createBrokerController();
        }
    }

    private BrokerController broker;
    private GrpcMessagingApplication application;

    private Loopback(String[] args) throws IOException {
        super(new Options(args, List.of("--masters", "--slaves")));
    }

    public static void main(String[] args) {
        launch(() -> new Loopback(args));
    }

    @Override
    void configureJvm() throws IOException {
        super.configureJvm();
        System.setProperty("rmq.logback.configurationFile", "rmq.proxy.logback.xml");
    }

    // ---- Servers

    @Override
    NamesrvController startNameServer(int port) throws Exception {
        var network = new NettyServerConfig();
        network.setBindAddress(HOST);
        network.setListenPort(port);
        var client = new NettyClientConfig();
        // Otherwise the name server dials itself on the machine's LAN address.
        client.setScanAvailableNameSrv(false);
        var server = new NamesrvController(new NamesrvConfig(), network, client);
        server.initialize();
        server.start();
        return server;
    }

    @Override
    void startBrokers() throws Exception {
        broker = Startup.createBroker(
            "-pm", "local",
            "-n", options.namesrv(),
            "-bc", writeProperties(conf.resolve("broker.conf"), brokerSettings(options.brokerPort, ownSettings())),
            "-pc", Files.writeString(conf.resolve("proxy.json"), json(proxySettings())).toString());
        if (!(broker.getMessageStore().getHaService() instanceof NoReplication)) {
            throw new IllegalStateException("resources/ is not on the class path; replication would bind every interface");
        }
        var processor = DefaultMessagingProcessor.createForLocalMode(broker);
        // create() installs the authentication and authorization pipeline, so ACL needs no interceptor below.
        application = GrpcMessagingApplication.create(processor);
        broker.start();
        processor.start();
        application.start();
    }

    @Override
    Collection<BrokerController> runningBrokers() {
        return List.of(broker);
    }

    @Override
    void open() throws IOException {
        NettyServerBuilder.forAddress(new InetSocketAddress(HOST, options.grpcPort))
            .protocolNegotiator(new ProxyAndTlsProtocolNegotiator())
            .maxInboundMessageSize(16 << 20)
            .addService(application)
            .intercept(new GlobalExceptionInterceptor())
            .intercept(new ContextInterceptor())
            .intercept(new HeaderInterceptor())
            .build()
            .start();
    }

    @Override
    String howToConnect() {
        return "--broker " + HOST + ":" + options.grpcPort + " for gRPC, or " + super.howToConnect();
    }

    // ---- Commands

    @Override
    void executeOnBrokers(Command command) {
        switch (command.verb()) {
            case "topic" -> {
                if (!command.fields().getOrDefault("on", "broker-a").equals("broker-a")) {
                    throw new IllegalArgumentException("the only broker is broker-a");
                }
                var topic = command.topic();
                // An existing topic takes attributes as changes; "+" means "set".
                topic.setAttributes(new HashMap<>(Map.of("+message.type", command.fields().getOrDefault("type", "NORMAL"))));
                broker.getTopicConfigManager().updateTopicConfig(topic);
            }
            case "group" -> {
                var group = new SubscriptionGroupConfig();
                group.setGroupName(command.name());
                group.setConsumeMessageOrderly(Boolean.parseBoolean(command.fields().get("ordered")));
                group.setRetryMaxTimes(command.number("retries", 16));
                broker.getSubscriptionGroupManager().updateSubscriptionGroupConfig(group);
            }
            case "user" -> createUser(command);
            default -> throw new IllegalArgumentException("only RocketMQ 4 can " + command.verb() + " a broker");
        }
    }

    private void createUser(Command command) {
        var users = broker.getAuthenticationMetadataManager();
        var user = User.of(command.name(), command.fields().get("password"), UserType.NORMAL);
        (users.getUser(command.name()).join() == null ? users.createUser(user) : users.updateUser(user)).join();
        if (!command.allowed().isEmpty()) {
            var rule = Acl.of(user, Resource.of(command.allowed()), List.of(Action.PUB, Action.SUB), null, Decision.ALLOW);
            broker.getAuthorizationMetadataManager().createAcl(rule).join();
        }
    }

    // ---- Configuration

    private Map<String, String> ownSettings() {
        Map<String, String> settings = new TreeMap<>();
        settings.put("brokerName", "broker-a");
        settings.put("mappedFileSizeTimerLog", "10485760");
        // Off in a stock broker: MIXED topics.
        settings.put("enableMixedMessageType", "true");
        if (options.fast) {
            // Outcomes are recorded in batches (stock: 3 s). If that is slower than the checks, a committed
            // message is checked, committed and delivered again and again.
            settings.put("transactionOpBatchInterval", "100");
        }
        if (options.acl != null) {
            settings.putAll(aclSettings(
                "org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
                "org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider"));
            settings.put("initAuthenticationUser", json(Map.of("username", options.acl[0], "password", options.acl[1])));
            settings.put("innerClientAuthenticationCredentials", innerCredentials());
        }
        return settings;
    }

    private Map<String, String> proxySettings() {
        Map<String, String> settings = new TreeMap<>();
        settings.put("rocketMQClusterName", "DefaultCluster");
        settings.put("proxyName", "proxy-a");
        if (options.fast) {
            settings.put("minInvisibleTimeMillsForRecv", "1000");
            settings.put("grpcClientConsumerMinLongPollingTimeoutMillis", "1000");
        }
        if (options.acl != null) {
            settings.putAll(aclSettings(
                "org.apache.rocketmq.proxy.auth.ProxyAuthenticationMetadataProvider",
                "org.apache.rocketmq.proxy.auth.ProxyAuthorizationMetadataProvider"));
            settings.put("innerClientAuthenticationCredentials", innerCredentials());
        }
        if (options.tls != null) {
            settings.put("tlsTestModeEnable", "false");
            settings.put("tlsCertPath", options.tls[0]);
            settings.put("tlsKeyPath", options.tls[1]);
        }
        settings.putAll(options.proxy);
        settings.put("localServeAddr", HOST);
        settings.put("grpcServerPort", String.valueOf(options.grpcPort));
        settings.put("namesrvAddr", options.namesrv());
        return settings;
    }

    private static Map<String, String> aclSettings(String userProvider, String ruleProvider) {
        return Map.of(
            "authenticationEnabled", "true",
            "authorizationEnabled", "true",
            "authenticationMetadataProvider", userProvider,
            "authorizationMetadataProvider", ruleProvider);
    }

    /** What the broker and the proxy sign their own calls with. */
    private String innerCredentials() {
        return json(Map.of("accessKey", options.acl[0], "secretKey", options.acl[1]));
    }

    private static String json(Map<String, String> values) {
        return new com.google.gson.Gson().toJson(values);
    }

    private static String writeProperties(Path file, Properties properties) throws IOException {
        try (var out = Files.newOutputStream(file)) {
            properties.store(out, "Rewritten at every start");
        }
        return file.toString();
    }
}
