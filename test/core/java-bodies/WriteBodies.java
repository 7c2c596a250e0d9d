import com.alibaba.fastjson2.JSONWriter;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.gson.Gson;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Prints a line for each sample and library: their names and the library's own bytes, separated by tabs. */
public class WriteBodies {
    interface Library {
        byte[] write(Object value) throws Exception;
    }

    enum Channel { WEB_SHOP }

    public static class Address {
        public String city = "宁波";
    }

    public static class Order {
        public String id = "A1";
        public Address bill_to;
        public List<Line> lines;
        public Order self;
        public Address shipTo;
    }

    public static class Line {
        public Order order;
        public List<Line> siblings;
        public String sku = "tea";
    }

    public static class Numbers {
        public BigDecimal amount = new BigDecimal("99999999999999.99");
        public BigDecimal price = new BigDecimal("19.90");
        public BigDecimal round = new BigDecimal("1790123456789012345.00");
        public BigDecimal rate = new BigDecimal("0.000000012345678901234567891");
        public BigDecimal stripped = new BigDecimal("1000").stripTrailingZeros();
        public BigDecimal zero = new BigDecimal("0.00000000");
        public BigInteger wide = BigInteger.TWO.pow(70);
        public long id = Long.MAX_VALUE;
        public long least = Long.MIN_VALUE;
        public long millis = 1790000000000L;
        public double sum = 0.1 + 0.2;
        public double large = 1.5e300;
        public float ratio = 0.1f;
    }

    public static void main(String[] args) throws Exception {
        Map<String, Library> detecting = new LinkedHashMap<>();
        detecting.put("fastjson 1", com.alibaba.fastjson.JSON::toJSONBytes);
        detecting.put("fastjson 2 with ReferenceDetection",
            value -> com.alibaba.fastjson2.JSON.toJSONBytes(value, JSONWriter.Feature.ReferenceDetection));
        Map<String, Library> all = new LinkedHashMap<>(detecting);
        all.put("fastjson 2", com.alibaba.fastjson2.JSON::toJSONBytes);
        all.put("Jackson", new ObjectMapper()::writeValueAsBytes);
        all.put("Gson", value -> new Gson().toJson(value).getBytes(StandardCharsets.UTF_8));

        print("numbers", new Numbers(), all);
        print("number keys", map(501, 2, -7, 1, Long.MAX_VALUE, 3, new BigDecimal("1.50"), 4, 1e21, 5), all);
        print("shared field", sharedField(), all);
        print("shared in lists", sharedInLists(), all);
        print("shared under text keys", sharedUnder("a.b", "a-b", "a b", "a[0]", "a\\b", "a\"b", "a'b", "a_b", "$", "@",
            "..", "*", "", "7", "null", "订单", "😀", "__proto__", "length"), all);
        print("shared under other keys", sharedUnder(501, -7, Long.MAX_VALUE, new BigDecimal("1.50"), 1e21,
            Channel.WEB_SHOP, new UUID(1, 2)), all);
        print("JSON Schema", map("items", map("$ref", "#/$defs/line"), "not", map("$ref", "line.json")), all);
        // Only a library that detects references can write a cycle.
        print("cycles", cycles(), detecting);
        print("shared under null and true", sharedUnder(null, true), detecting);
    }

    private static Order sharedField() {
        Order order = new Order();
        order.bill_to = order.shipTo = new Address();
        return order;
    }

    private static Object sharedInLists() {
        Address first = new Address(), inner = new Address(), member = new Address(), element = new Address();
        List<Object> row = new ArrayList<>(Arrays.asList(null, inner));
        return new ArrayList<>(List.of(first, first, row, inner, row,
            new LinkedHashSet<>(List.of(member)), member, new Address[] {element}, element));
    }

    private static Object sharedUnder(Object... keys) {
        Map<Object, Object> byKey = new LinkedHashMap<>();
        for (Object key : keys) {
            Address address = new Address();
            address.city = "at " + key;
            byKey.put(key, address);
        }
        return map("byKey", byKey, "again", new ArrayList<>(byKey.values()));
    }

    private static Object cycles() {
        Order order = new Order();
        Line line = new Line();
        order.self = line.order = order;
        order.lines = line.siblings = new ArrayList<>(List.of(line));
        Map<Object, Object> child = map();
        Map<Object, Object> parent = map("child", child);
        Map<Object, Object> root = map("order", order, "parent", parent);
        List<Object> list = new ArrayList<>();
        list.add(list);
        list.add(parent);
        parent.put("list", list);
        child.putAll(map("parent", parent, "root", root, "self", child));
        return root;
    }

    private static Map<Object, Object> map(Object... keysAndValues) {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (int i = 0; i < keysAndValues.length; i += 2) {
            map.put(keysAndValues[i], keysAndValues[i + 1]);
        }
        return map;
    }

    private static void print(String sample, Object value, Map<String, Library> libraries) throws Exception {
        for (var library : libraries.entrySet()) {
            System.out.print(sample + "\t" + library.getKey() + "\t");
            System.out.write(library.getValue().write(value));
            System.out.println();
        }
    }
}
