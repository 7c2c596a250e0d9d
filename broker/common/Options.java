import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The command line of run.sh.
 *
 * <pre>
 * --data DIR            stores, logs and generated configuration (required; reuse it to restart)
 * --namesrv-port N      9876
 * --name-servers N      1; name-server-2 listens one port above name-server-1, and so on
 * --broker-port N       10911. A broker also listens 2 below its port and, on 4.x, 1 above
 * --create COMMAND      run a command before READY (repeatable); Command.java lists them
 * --create-from FILE    the same, one command a line; blank lines and # comments are skipped
 * --stdin               after READY, take commands from stdin, answering each with "OK ..." or "ERROR ...",
 *                       and exit when it closes, so that the broker cannot outlive its test runner
 * --fast                queue locks last 5 s (stock: 60 s), and transactions are checked every 2 s (30 s or more).
 *                       On 4.x, delay level n is n s. On 5.x, invisibility and waits may be 1 s (10 s, 5 s)
 * --acl USER:PASSWORD   turn on ACL with this administrator
 * --tls CERT,KEY        PEM files for every port, the key in PKCS#8; plaintext is still accepted
 * --broker KEY=VALUE    any broker or store setting (repeatable)
 *
 * Only on 4.x:
 * --masters N           1; broker-b listens 10 ports above broker-a, and so on
 * --slaves              give each master a slave, such as broker-a-slave, 5 ports above it
 *
 * Only on 5.x:
 * --grpc-port N         8081
 * --proxy KEY=VALUE     any proxy setting (repeatable)
 * </pre>
 */
final class Options {
    Path data;
    int grpcPort = 8081;
    int namesrvPort = 9876;
    int nameServers = 1;
    int brokerPort = 10911;
    int masters = 1;
    boolean slaves;
    boolean stdin;
    boolean fast;
    String[] acl;
    String[] tls;
    final List<String> commands = new ArrayList<>();
    final Map<String, String> broker = new HashMap<>();
    final Map<String, String> proxy = new HashMap<>();

    Options(String[] args, List<String> unavailable) throws IOException {
        for (var rest = List.of(args).iterator(); rest.hasNext(); ) {
            String flag = rest.next();
            if (unavailable.contains(flag)) {
                throw new IllegalArgumentException(flag + " is not available with this version of RocketMQ");
            }
            switch (flag) {
                case "--data" -> data = Path.of(rest.next()).toAbsolutePath();
                case "--grpc-port" -> grpcPort = Integer.parseInt(rest.next());
                case "--namesrv-port" -> namesrvPort = Integer.parseInt(rest.next());
                case "--name-servers" -> nameServers = Integer.parseInt(rest.next());
                case "--broker-port" -> brokerPort = Integer.parseInt(rest.next());
                case "--masters" -> masters = Integer.parseInt(rest.next());
                case "--slaves" -> slaves = true;
                case "--create" -> commands.add(rest.next());
                case "--create-from" -> commands.addAll(Files.readAllLines(Path.of(rest.next())));
                case "--stdin" -> stdin = true;
                case "--fast" -> fast = true;
                case "--acl" -> acl = splitInTwo(rest.next(), ":");
                case "--tls" -> tls = splitInTwo(rest.next(), ",");
                case "--broker" -> putPair(broker, rest.next());
                case "--proxy" -> putPair(proxy, rest.next());
                default -> throw new IllegalArgumentException("unknown option " + flag);
            }
        }
        if (data == null) {
            throw new IllegalArgumentException("--data DIR is required");
        }
    }

    /** Every name server, as RocketMQ writes the list. */
    String namesrv() {
        return IntStream.range(namesrvPort, namesrvPort + nameServers)
            .mapToObj(port -> Launcher.HOST + ":" + port)
            .collect(Collectors.joining(";"));
    }

    static String[] splitInTwo(String text, String separator) {
        String[] parts = text.split(separator, 2);
        if (parts.length != 2) {
            throw new IllegalArgumentException("expected two parts separated by '" + separator + "'");
        }
        return parts;
    }

    static void putPair(Map<String, String> target, String pair) {
        String[] parts = splitInTwo(pair, "=");
        target.put(parts[0], parts[1]);
    }
}
