import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.common.MQVersion;
import org.apache.rocketmq.namesrv.NamesrvController;

/**
 * A real RocketMQ in one JVM, on 127.0.0.1 only. The Loopback class in v4/ or v5/ adds what depends on the version.
 *
 * Prints a line starting with "READY" once clients can connect and every topic has a route. A signal, or closing
 * --stdin, ends it like a crash: offsets committed in the last few seconds are lost.
 */
abstract class Launcher {
    static final String HOST = "127.0.0.1";
    private static final String NAME_SERVER = "name-server-";

    final Options options;
    final Path conf;
    private final Map<Integer, NamesrvController> nameServers = new HashMap<>();

    Launcher(Options options) throws IOException {
        this.options = options;
        conf = Files.createDirectories(options.data.resolve("conf"));
    }

    abstract NamesrvController startNameServer(int port) throws Exception;

    abstract void startBrokers() throws Exception;

    abstract Collection<BrokerController> runningBrokers();

    abstract void executeOnBrokers(Command command) throws Exception;

    /** Opens what clients must not reach before the topics have their routes. */
    void open() throws Exception { }

    /** The options of Splashdown's commands that lead to this cluster. */
    String howToConnect() {
        return "--name-server " + HOST + ":" + options.namesrvPort;
    }

    static void launch(Callable<Launcher> create) {
        try {
            create.call().run();
        } catch (IllegalArgumentException mistake) {
            System.err.println("Cannot start RocketMQ: " + mistake.getMessage());
        } catch (Throwable error) {
            error.printStackTrace();
        }
        // Half-started services hold non-daemon threads, and their shutdown hooks can block.
        Runtime.getRuntime().halt(1);
    }

    private void run() throws Exception {
        configureJvm();
        for (int number = 1; number <= options.nameServers; number++) {
            execute("start " + NAME_SERVER + number);
        }
        startBrokers();
        for (String line : options.commands) {
            if (!line.isBlank() && !line.strip().startsWith("#")) {
                execute(line);
            }
        }
        publishRoutes();
        open();
        System.out.printf("READY RocketMQ %s has its name server at %s and its data in %s%nConnect with %s%n",
            System.getProperty("loopback.version"), options.namesrv(), options.data, howToConnect());

        if (!options.stdin) {
            new CountDownLatch(1).await();
        }
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                execute(line);
                publishRoutes();
                System.out.println("OK " + line);
            } catch (Exception error) {
                System.out.println("ERROR " + line + ": " + error.getMessage());
            }
        }
        Runtime.getRuntime().halt(0);
    }

    /** Must run before any RocketMQ class reads these properties or resolves a name. */
    void configureJvm() throws IOException {
        // The stores and the logs follow user.home, and the ACL file of 4.x follows the other home.
        System.setProperty("user.home", options.data.toString());
        System.setProperty("rocketmq.home.dir", options.data.toString());
        // Without this, internal clients ask a web address for the name server.
        System.setProperty("rocketmq.namesrv.addr", options.namesrv());
        // A private hosts file replaces DNS altogether.
        System.setProperty("jdk.net.hosts.file", Files.writeString(conf.resolve("hosts"), HOST + " localhost\n").toString());
        System.setProperty("rocketmq.remoting.version", String.valueOf(MQVersion.CURRENT_VERSION));
        if (options.fast) {
            System.setProperty("rocketmq.broker.rebalance.lockMaxLiveTime", "5000");
        }
        if (options.tls != null) {
            System.setProperty("tls.test.mode.enable", "false");
            System.setProperty("tls.server.certPath", options.tls[0]);
            System.setProperty("tls.server.keyPath", options.tls[1]);
        }
    }

    /** A broker's settings: those that every version has, the version's own, and then the user's. */
    Properties brokerSettings(int port, Map<String, String> ofVersion) {
        var settings = new Properties();
        // Small store files; the stock sizes reserve more than 1 GB for each broker.
        settings.put("mappedFileSizeCommitLog", "67108864");
        settings.put("mappedFileSizeConsumeQueue", "200000");
        settings.put("maxHashSlotNum", "10000");
        settings.put("maxIndexNum", "400000");
        // Off in a stock broker: SQL92 filters.
        settings.put("enablePropertyFilter", "true");
        // A stock broker refuses a send that has waited for 200 ms, which is common on a busy machine.
        settings.put("waitTimeMillsInSendQueue", "30000");
        settings.put("osPageCacheBusyTimeOutMills", "30000");
        if (options.fast) {
            settings.put("transactionTimeOut", "1000");
            settings.put("transactionCheckInterval", "2000");
        }
        settings.putAll(ofVersion);
        settings.putAll(options.broker);
        // Last, so that --broker cannot move these off loopback. DLedger would open listeners of its own.
        settings.put("bindAddress", HOST);
        settings.put("brokerIP1", HOST);
        settings.put("brokerIP2", HOST);
        settings.put("listenPort", String.valueOf(port));
        settings.put("namesrvAddr", options.namesrv());
        settings.put("enableDLegerCommitLog", "false");
        return settings;
    }

    private void execute(String line) throws Exception {
        Command command = Command.parse(line);
        if (command.verb().equals("user") && options.acl == null) {
            throw new IllegalArgumentException("a user needs --acl");
        }
        if (!command.name().startsWith(NAME_SERVER) || !command.verb().matches("start|stop")) {
            executeOnBrokers(command);
            return;
        }
        int number = Integer.parseInt(command.name().substring(NAME_SERVER.length()));
        boolean start = command.verb().equals("start");
        if (number < 1 || number > options.nameServers || start == nameServers.containsKey(number)) {
            throw new IllegalArgumentException("no " + (start ? "stopped" : "running") + " name server is called " + command.name());
        }
        if (start) {
            nameServers.put(number, startNameServer(options.namesrvPort + number - 1));
        } else {
            nameServers.remove(number).shutdown();
        }
    }

    /**
     * Returns once each name server has a route to every topic. A registration can silently do nothing until another
     * thread has connected to the name server, and a proxy would repeat a "no such topic" from that moment for 20 s.
     */
    private void publishRoutes() throws InterruptedException {
        for (BrokerController broker : runningBrokers()) {
            int tries = 0;
            do {
                if (tries == 600) {
                    throw new IllegalStateException("a broker could not register its topics with the name servers");
                }
                Thread.sleep(tries++ == 0 ? 0 : 100);
                broker.registerBrokerAll(true, false, true);
            } while (!nameServers.values().stream().allMatch(nameServer -> hasRoutes(nameServer, broker)));
        }
    }

    private static boolean hasRoutes(NamesrvController nameServer, BrokerController broker) {
        // Only a master registers topics.
        return broker.getBrokerConfig().getBrokerId() != 0
            || broker.getTopicConfigManager().getTopicConfigTable().keySet().stream().allMatch(topic -> {
                var route = nameServer.getRouteInfoManager().pickupTopicRouteData(topic);
                return route != null && route.getBrokerDatas().stream()
                    .anyMatch(set -> set.getBrokerAddrs().containsValue(broker.getBrokerAddr()));
            });
    }
}
