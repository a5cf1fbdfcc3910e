import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDate;
import java.util.*;

/** Prints what the JDBC driver makes of a server: `values` for the queries on stdin, or `tools`. */
public class Probe {
    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            if (arguments[1].equals("values")) values(connection);
            else tools(connection);
        }
    }

    static void values(Connection connection) throws Exception {
        for (Scanner lines = new Scanner(System.in, "UTF-8"); lines.hasNextLine(); ) {
            PreparedStatement statement = connection.prepareStatement(lines.nextLine());
            // From its fifth run on, the driver asks for binary results.
            for (int run = 0; run < 7; run++) {
                ResultSet rows = statement.executeQuery();
                rows.next();
                Object value = rows.getObject(1);
                if (value instanceof Array list) value = list.getArray();
                String shown = Arrays.deepToString(new Object[] {value});
                if (run % 6 == 0) System.out.println(rows.getMetaData().getColumnTypeName(1) + " " + shown);
            }
        }
        PreparedStatement statement = connection.prepareStatement(
            "SELECT ? + 1, ?::text, ?::numeric, date '2026-01-02' = ?, timestamp '2026-01-02 10:00' = ?, 2 = ANY(?), ?::bytea, ?::date");
        statement.setInt(1, 41);
        statement.setString(2, "it's \\ {a}");
        statement.setBigDecimal(3, new BigDecimal("1.234567"));
        statement.setDate(4, java.sql.Date.valueOf("2026-01-02"));
        statement.setTimestamp(5, Timestamp.valueOf("2026-01-02 10:00:00"));
        statement.setArray(6, connection.createArrayOf("int4", new Integer[] {1, 2}));
        statement.setBytes(7, new byte[] {0, 92, -1});
        statement.setObject(8, LocalDate.of(2026, 3, 4));
        print("parameters", statement.executeQuery(), "1", "2", "3", "4", "5", "6", "7", "8");
    }

    static void tools(Connection connection) throws Exception {
        DatabaseMetaData about = connection.getMetaData();
        print("schema", about.getSchemas(), "TABLE_SCHEM");
        print("table", about.getTables(null, "main", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
        print("column", about.getColumns(null, "main", "%", "%"), "TABLE_NAME", "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE");
        print("escaped", about.getColumns(null, "main", "sales", "order\\_id"), "COLUMN_NAME");
        print("key", about.getPrimaryKeys(null, "main", "stores"), "COLUMN_NAME");
        print("foreign", about.getImportedKeys(null, "main", "visits"), "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME");
        print("index", about.getIndexInfo(null, "main", "visits", false, true), "INDEX_NAME", "COLUMN_NAME");
        print("type", about.getTypeInfo(), "TYPE_NAME");
        System.out.println("keywords " + about.getSQLKeywords().contains("pivot"));

        connection.setAutoCommit(false);
        PreparedStatement mine = connection.prepareStatement(
            "MINE ITEMSETS OF product PER order_id FROM sales WHERE region <> ? HAVING support >= ? AND size = 2 ORDER BY support DESC");
        mine.setString(1, "nowhere");
        mine.setDouble(2, 0.02);
        System.out.println("described " + mine.getMetaData().getColumnTypeName(1));
        mine.setFetchSize(3);
        print("mined", mine.executeQuery(), "itemset", "frequency");
        connection.createStatement().execute("CREATE TEMP TABLE batch (n INTEGER)");
        PreparedStatement insert = connection.prepareStatement("INSERT INTO batch VALUES (?)");
        for (int n = 0; n < 3; n++) {
            insert.setInt(1, n);
            insert.addBatch();
        }
        System.out.println("batch " + Arrays.toString(insert.executeBatch()));
        connection.rollback();

        Statement endless = connection.createStatement();
        endless.setMaxRows(2);
        print("limited", endless.executeQuery("FROM range(10000000000000)"), "1");
        endless.setQueryTimeout(1);
        try {
            endless.executeQuery("SELECT count(*) FROM range(10000000000000) WHERE hash(range) = 7");
        } catch (SQLException error) {
            System.out.println("timeout " + error.getSQLState());
        }
    }

    static void print(String label, ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            StringJoiner line = new StringJoiner(" ").add(label);
            for (String column : columns)
                line.add(column.matches("\\d") ? rows.getString(Integer.parseInt(column)) : rows.getString(column));
            System.out.println(line);
        }
    }
}
