import io.netty.bootstrap.ServerBootstrap;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.rocketmq.acl.plain.PlainPermissionManager;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.namesrv.NamesrvConfig;
import org.apache.rocketmq.common.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.namesrv.NamesrvController;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.config.MessageStoreConfig;

/**
 * RocketMQ 4: name servers, masters and slaves.
 *
 * It has no setting for the address to bind. Each listener is therefore pointed at loopback by reflection before it
 * starts. If a field is missing in some version, the launcher fails before that listener opens.
 */
public class Loopback extends Launcher {
    /** Each broker's settings, masters first. */
    private final Map<String, Properties> plans = new LinkedHashMap<>();
    private final Map<String, BrokerController> running = new LinkedHashMap<>();
    /** Each user's entry in the ACL file. */
    private final Map<String, String> accounts = new LinkedHashMap<>();

    private Loopback(String[] args) throws IOException {
        super(new Options(args, List.of("--grpc-port", "--proxy")));
    }

    public static void main(String[] args) {
        launch(() -> new Loopback(args));
    }

    @Override
    void configureJvm() throws IOException {
        super.configureJvm();
        System.setProperty("logback.configurationFile", Files.writeString(conf.resolve("logback.xml"), """
            <configuration>
              <appender name="file" class="ch.qos.logback.core.FileAppender">
                <file>${user.home}/rocketmq.log</file>
                <encoder><pattern>%d{HH:mm:ss.SSS} %p %c %m%n</pattern></encoder>
              </appender>
              <root level="WARN"><appender-ref ref="file"/></root>
            </configuration>
            """).toString());
    }

    // ---- Servers

    @Override
    NamesrvController startNameServer(int port) throws Exception {
        var network = new NettyServerConfig();
        network.setListenPort(port);
        var server = new NamesrvController(new NamesrvConfig(), network);
        server.initialize();
        confine(server.getRemotingServer());
        server.start();
        return server;
    }

    @Override
    void startBrokers() throws Exception {
        if (options.acl != null) {
            // Brokers do not sign their calls to each other, so under ACL a slave gets messages but no offsets.
            writeAccount(options.acl[0], options.acl[1], "admin: true", "defaultTopicPerm: PUB|SUB", "defaultGroupPerm: SUB");
        }
        for (boolean slave : options.slaves ? List.of(false, true) : List.of(false)) {
            for (int index = 0; index < options.masters; index++) {
                plan(index, slave);
            }
        }
        for (String name : plans.keySet()) {
            start(name);
        }
    }

    @Override
    Collection<BrokerController> runningBrokers() {
        return running.values();
    }

    private void plan(int index, boolean slave) {
        String set = "broker-" + (char) ('a' + index);
        String name = slave ? set + "-slave" : set;
        int masterPort = options.brokerPort + 10 * index;
        int port = masterPort + (slave ? 5 : 0);
        Path store = options.data.resolve(name);

        Map<String, String> own = new HashMap<>(Map.of("aclEnable", String.valueOf(options.acl != null)));
        if (options.fast) {
            own.put("messageDelayLevel", "1s 2s 3s 4s 5s 6s 7s 8s 9s 10s 11s 12s 13s 14s 15s 16s 17s 18s");
        }
        Properties settings = brokerSettings(port, own);
        settings.put("brokerName", set);
        settings.put("brokerId", slave ? "1" : "0");
        settings.put("haListenPort", String.valueOf(port + 1));
        settings.put("storePathRootDir", store.toString());
        settings.put("storePathCommitLog", store.resolve("commitlog").toString());
        if (slave) {
            settings.put("haMasterAddress", HOST + ":" + (masterPort + 1));
            settings.put("brokerRole", "SLAVE");
        }
        plans.put(name, settings);
    }

    private void start(String name) throws Exception {
        Properties settings = plans.get(name);
        if (settings == null || running.containsKey(name)) {
            throw new IllegalArgumentException("no stopped broker is called " + name);
        }
        var general = new BrokerConfig();
        var network = new NettyServerConfig();
        var store = new MessageStoreConfig();
        for (Object target : List.of(general, network, store)) {
            MixAll.properties2Object(settings, target);
        }
        var broker = new BrokerController(general, network, new NettyClientConfig(), store);
        if (!broker.initialize()) {
            throw new IllegalStateException(name + " cannot load its store; see rocketmq.log");
        }
        confine(read(broker, "remotingServer"));
        confine(read(broker, "fastRemotingServer"));
        Object replication = read(((DefaultMessageStore) broker.getMessageStore()).getHaService(), "acceptSocketService");
        field(replication, "socketAddressListen").set(replication, new InetSocketAddress(HOST, store.getHaListenPort()));
        broker.start();
        running.put(name, broker);
    }

    // ---- Staying on loopback

    /** Keeps the port that it is given, and not the address. */
    private static class LoopbackBootstrap extends ServerBootstrap {
        @Override
        public ServerBootstrap localAddress(SocketAddress address) {
            return super.localAddress(new InetSocketAddress(HOST, ((InetSocketAddress) address).getPort()));
        }
    }

    private static void confine(Object remotingServer) throws ReflectiveOperationException {
        field(remotingServer, "serverBootstrap").set(remotingServer, new LoopbackBootstrap());
    }

    private static Field field(Object owner, String name) throws NoSuchFieldException {
        Field field = owner.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }

    private static Object read(Object owner, String name) throws ReflectiveOperationException {
        return field(owner, name).get(owner);
    }

    // ---- Commands

    @Override
    void executeOnBrokers(Command command) throws Exception {
        switch (command.verb()) {
            case "topic" -> {
                String on = command.fields().get("on");
                String set = on == null ? null : broker(on).getBrokerConfig().getBrokerName();
                for (BrokerController broker : running.values()) {
                    if (set == null || set.equals(broker.getBrokerConfig().getBrokerName())) {
                        broker.getTopicConfigManager().updateTopicConfig(command.topic());
                    }
                }
            }
            case "group" -> {
                for (BrokerController broker : running.values()) {
                    var group = new SubscriptionGroupConfig();
                    group.setGroupName(command.name());
                    group.setRetryMaxTimes(command.number("retries", 16));
                    broker.getSubscriptionGroupManager().updateSubscriptionGroupConfig(group);
                }
            }
            case "user" -> createUser(command);
            case "stop" -> {
                broker(command.name()).shutdown();
                running.remove(command.name());
            }
            case "start" -> start(command.name());
            case "expire" -> expire((DefaultMessageStore) broker(command.name()).getMessageStore());
        }
    }

    private BrokerController broker(String name) {
        BrokerController broker = running.get(name);
        if (broker == null) {
            throw new IllegalArgumentException("no running broker is called " + name);
        }
        return broker;
    }

    private static void expire(DefaultMessageStore store) {
        while (store.getCommitLog().deleteExpiredFile(0, 0, 0, true) > 0) {
            // One call deletes at most ten files.
        }
        long first = store.getCommitLog().getMinOffset();
        store.getConsumeQueueTable().values().forEach(queues -> queues.values().forEach(queue -> queue.deleteExpiredFile(first)));
    }

    private void createUser(Command user) throws Exception {
        writeAccount(user.name(), user.fields().getOrDefault("password", ""),
            "admin: false", "defaultTopicPerm: DENY", "defaultGroupPerm: DENY",
            "topicPerms: " + grants(user, "Topic:", "PUB|SUB"), "groupPerms: " + grants(user, "Group:", "SUB"));
        // A broker would notice the file's change by itself, but only some seconds later.
        for (BrokerController broker : running.values()) {
            for (Object validator : broker.getAccessValidatorMap().values()) {
                ((PlainPermissionManager) read(validator, "aclPlugEngine")).load();
            }
        }
    }

    private void writeAccount(String name, String password, String... rules) throws IOException {
        if (name.length() < 7 || password.length() < 7) {
            throw new IllegalArgumentException("RocketMQ 4 needs 7 characters or more in the name and password of the user " + name);
        }
        accounts.put(name, "- accessKey: " + quote(name) + "\n  secretKey: " + quote(password) + "\n  " + String.join("\n  ", rules));
        // Renamed into place, because the brokers watch the file.
        Path draft = Files.writeString(options.data.resolve("acl.draft"), "accounts:\n" + String.join("\n", accounts.values()));
        Files.move(draft, conf.resolve("plain_acl.yml"), StandardCopyOption.ATOMIC_MOVE);
    }

    private static String grants(Command user, String kind, String permission) {
        return user.allowed().stream()
            .filter(resource -> resource.startsWith(kind))
            .map(resource -> quote(resource.substring(kind.length()) + "=" + permission))
            .collect(Collectors.joining(", ", "[", "]"));
    }

    private static String quote(String text) {
        return "'" + text.replace("'", "''") + "'";
    }
}
