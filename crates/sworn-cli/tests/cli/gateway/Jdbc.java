import java.sql.Connection;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.StringJoiner;
import org.postgresql.util.PGInterval;

/** Checks of the gateway with PostgreSQL's JDBC driver, for a JVM that is in Asia/Tokyo. */
final class Jdbc {
    public static void main(String[] args) throws SQLException {
        try (var connection = DriverManager.getConnection("jdbc:postgresql://" + args[0] + "/db")) {
            catalogue(connection);
            // From its fifth run on, the driver prepares a statement and reads it in binary.
            for (int run = 0; run < 7; run++) {
                values(connection);
            }
            connection.setAutoCommit(false);
            var statement = connection.createStatement();
            statement.setFetchSize(2);
            var rows = statement.executeQuery("SELECT total FROM sales LIMIT 5");
            expect("0.25 1.25 2.25 3.25 4.25", read(rows, "total"));
        }
        System.out.println("passed");
    }

    private static void catalogue(Connection connection) throws SQLException {
        var meta = connection.getMetaData();
        var tables = meta.getTables(null, "public", "%", null);
        expect("kinds TABLE sales TABLE cheap VIEW", read(tables, "TABLE_NAME", "TABLE_TYPE"));
        var columns = meta.getColumns(null, "public", "sales", "%");
        expect("ts timestamptz 6 item text 0 total numeric 2",
                read(columns, "COLUMN_NAME", "TYPE_NAME", "DECIMAL_DIGITS"));
        expect(true, read(meta.getTypeInfo(), "TYPE_NAME", "DATA_TYPE").contains(" _int8 2003"));
        expect(true, meta.getSQLKeywords().contains("ilike"));
        expect("pg_catalog public", read(meta.getSchemas(), "TABLE_SCHEM"));
        expect(false, meta.getImportedKeys(null, "public", "sales").next());
        expect(false, meta.getPrimaryKeys(null, "public", "sales").next());
        expect(false, meta.getIndexInfo(null, "public", "sales", false, false).next());
        expect(false, meta.getFunctions(null, "public", "%").next());
    }

    private static void values(Connection connection) throws SQLException {
        var sql = "SELECT ts, ts::date, ts + ? AS later, ? AS length, extract(hour FROM ts), ARRAY[_seq]"
                + " FROM sales WHERE ts::date = ? AND ts > ? AND _seq = ANY(?)";
        try (var statement = connection.prepareStatement(sql)) {
            var length = new PGInterval(0, 1, 2, 3, 0, 0.5);
            statement.setObject(1, length);
            statement.setObject(2, length);
            statement.setDate(3, Date.valueOf("2026-03-01"));
            statement.setTimestamp(4, Timestamp.valueOf("2026-03-01 18:00:05"));
            statement.setArray(5, connection.createArrayOf("int8", new Long[] {5L, 6L}));
            var rows = statement.executeQuery();
            expect(true, rows.next());
            expect(Instant.parse("2026-03-01T09:00:06Z"), rows.getTimestamp(1).toInstant());
            expect(Date.valueOf("2026-03-01"), rows.getObject(2));
            expect(Timestamp.valueOf("2026-04-03 21:00:06.5"), rows.getObject(3));
            expect(length, rows.getObject(4));
            expect(18, rows.getInt(5));
            expect(6L, ((Long[]) rows.getArray(6).getArray())[0]);
            expect(false, rows.next());
        }
    }

    private static String read(ResultSet rows, String... columns) throws SQLException {
        var all = new StringJoiner(" ");
        while (rows.next()) {
            for (var column : columns) {
                all.add(rows.getString(column));
            }
        }
        return all.toString();
    }

    private static void expect(Object wanted, Object found) {
        if (!wanted.equals(found)) {
            throw new AssertionError("expected " + wanted + ", found " + found);
        }
    }
}
