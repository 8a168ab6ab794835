//! The extended protocol, message by message, where drivers seldom take it.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{Bytes, BytesMut};
use pgwire::messages::extendedquery::{Bind, Describe, Execute, Parse, Sync};
use pgwire::messages::startup::Startup;
use pgwire::messages::{
    DecodeContext, PgWireBackendMessage as Reply, PgWireFrontendMessage as Request, ProtocolVersion,
};

use super::Setup;
use crate::scene::Server;

struct Connection(TcpStream, BytesMut);

impl Connection {
    fn new(gateway: &Server) -> Self {
        let mut this = Self(TcpStream::connect(gateway.address()).unwrap(), BytesMut::new());
        this.exchange([Request::Startup(Startup::new())]);
        this
    }

    /// Sends a batch, and gives the gist of each reply that has one.
    fn batch(&mut self, requests: impl IntoIterator<Item = Request>) -> String {
        self.exchange(requests.into_iter().chain([Request::Sync(Sync::new())]))
    }

    /// All that the gateway says until it hangs up.
    fn farewell(mut self) -> String {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).unwrap();
        bytes.escape_ascii().to_string()
    }

    fn exchange(&mut self, requests: impl IntoIterator<Item = Request>) -> String {
        let (mut bytes, mut gist) = (BytesMut::new(), Vec::new());
        requests.into_iter().for_each(|request| request.encode(&mut bytes).unwrap());
        self.0.write_all(&bytes).unwrap();
        let context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        loop {
            gist.push(match Reply::decode(&mut self.1, &context).unwrap() {
                None => {
                    let mut chunk = [0; 4096];
                    let length = self.0.read(&mut chunk).unwrap();
                    assert!(length > 0, "closed after {gist:?}");
                    self.1.extend_from_slice(&chunk[..length]);
                    continue;
                }
                Some(Reply::ReadyForQuery(_)) => return gist.join(" "),
                Some(Reply::ParameterDescription(parameters)) => format!("{:?}", parameters.types),
                Some(Reply::RowDescription(row)) => {
                    format!("{:?}", Vec::from_iter(row.fields.iter().map(|field| field.type_id)))
                }
                Some(Reply::DataRow(row)) => row.data[4..].escape_ascii().to_string(),
                Some(Reply::PortalSuspended(_)) => "more".into(),
                Some(Reply::CommandComplete(done)) => done.tag,
                Some(Reply::ErrorResponse(error)) => {
                    error.fields.into_iter().find(|(kind, _)| *kind == b'C').unwrap().1
                }
                Some(_) => continue,
            });
        }
    }
}

fn parse(sql: &str, types: &[u32]) -> Request {
    Request::Parse(Parse::new(None, sql.into(), types.into()))
}

fn bind(formats: &[i16], values: &[&'static [u8]], results: &[i16]) -> Request {
    let values = values.iter().map(|value| Some(Bytes::from_static(value))).collect();
    Request::Bind(Bind::new(None, None, formats.into(), values, results.into()))
}

fn describe() -> Request {
    Request::Describe(Describe::new(b'S', None))
}

fn execute(rows: i32) -> Request {
    Request::Execute(Execute::new(None, rows))
}

#[test]
fn a_statement_is_described_before_it_has_parameters() {
    let setup = Setup::new();
    let mut connection = Connection::new(&setup.gateway);
    for (sql, types) in [
        ("SELECT * FROM kinds", "[] [1184, 16, 20, 1700, 701, 25, 17]"),
        (
            "SELECT left(note, $1) FROM kinds WHERE ts > $2 AND flag = $3 AND exact < $4 AND raw = $5 AND note LIKE $6 LIMIT $7",
            "[20, 1184, 16, 1700, 17, 25, 20] [25]",
        ),
        (
            "SELECT date_trunc($2, ts), x * $1::float8 FROM kinds WHERE n = $3",
            "[701, 25, 1700] [1184, 701]",
        ),
        ("SELECT count(*), max(ts) - min(ts) FROM TUMBLE(sales, ts, $1)", "[1186] [20, 1186]"),
        ("SELECT n FROM kinds UNION ALL SELECT total FROM sales", "[] [1700]"),
        ("SELECT s.total, k.flag FROM sales s JOIN kinds k USING (ts)", "[] [1700, 16]"),
        (
            "SELECT ts::date, ts::timestamp, to_jsonb(n), ARRAY[x] FROM kinds WHERE note = ANY($1)",
            "[1009] [1082, 1114, 3802, 1022]",
        ),
        (
            "WITH k AS (SELECT * FROM kinds WHERE flag = $2) SELECT n FROM k WHERE EXISTS (SELECT 1 FROM sales WHERE ts > $1)",
            "[1184, 16] [20]",
        ),
        ("SELECT n FROM kinds WHERE ts::date = $1 AND ts::timestamp < $2", "[1082, 1114] [20]"),
        ("SELECT n FROM kinds WHERE ts > $1 AND n = ANY('{}')", "[1184] [20]"),
        ("SELECT relname FROM pg_class WHERE relhasindex = $1", "[16] [25]"),
        ("DESCRIBE sales", "[] [25, 25, 25]"),
        ("SELECT $1::int, true", "[20] [20, 16]"),
        ("SELECT nothing FROM sales", "42000"),
    ] {
        assert_eq!(connection.batch([parse(sql, &[]), describe()]), types, "{sql}");
    }

    connection.batch([parse("SELECT n FROM kinds LIMIT 1", &[]), describe()]);
    setup.scene.sql("ALTER STREAM kinds ALTER COLUMN n TYPE DECIMAL(38, 1)").ok();
    assert_eq!(connection.batch([bind(&[], &[], &[1]), execute(0)]), "0A000");
}

#[test]
fn a_portal_gives_one_answer_in_parts() {
    let setup = Setup::new();
    let sql = "SELECT total FROM sales WHERE item = $1 LIMIT 3";
    let requests =
        [parse(sql, &[]), bind(&[1], &[b"cake"], &[]), execute(2), execute(i32::MAX), execute(-1)];
    assert_eq!(
        Connection::new(&setup.gateway).batch(requests),
        "1.25 3.25 more 5.25 SELECT 1 SELECT 0"
    );
    assert_eq!(
        setup.publisher.metric("proofs_total"),
        2,
        "one for the types, and one for the rows"
    );
}

#[test]
fn a_malformed_request_fails_its_batch_and_no_more() {
    const SQL: &str = "SELECT item FROM sales WHERE total = $1 LIMIT 1";
    let setup = Setup::new();
    let mut connection = Connection::new(&setup.gateway);
    for (ty, bound, outcome) in [
        (1700, bind(&[1], &[b"\0\x02\0\0\0\0\0\x02\0\x01\x09\xc4"], &[]), "cake SELECT 1"),
        (1700, bind(&[1], &[b"\0\0\0\0\xc0\0\0\0"], &[]), "22000"),
        (1700, bind(&[1], &[b"\0\x01\x7f\xff\0\0\0\0\0\x01"], &[]), "22000"),
        (20, bind(&[1], &[b"\0"], &[]), "22000"),
        (25, bind(&[], &[b"\xff"], &[]), "22000"),
        (1184, bind(&[1], &[b"\x7f\xff\xff\xff\xff\xff\xff\xff"], &[]), "22000"),
        (20, bind(&[], &[b"1 OR true"], &[]), "42000"),
        (20, bind(&[], &[], &[]), "08P01"),
        (20, bind(&[0, 0], &[b"1"], &[]), "08P01"),
        (20, bind(&[], &[b"1"], &[0, 7]), "08P01"),
        (600, bind(&[], &[b"(1,2)"], &[]), "0A000"),
        // An array that claims more elements than it has, and one of two dimensions.
        (
            1016,
            bind(&[1], &[b"\0\0\0\x01\0\0\0\0\0\0\0\x14\x7f\xff\xff\xff\0\0\0\x01"], &[]),
            "22000",
        ),
        (1016, bind(&[1], &[b"\0\0\0\x02\0\0\0\0\0\0\0\x14"], &[]), "22000"),
    ] {
        assert_eq!(connection.batch([parse(SQL, &[ty]), bound, execute(0)]), outcome);
    }
    assert_eq!(connection.batch([parse("SELECT 1; SELECT 2", &[])]), "42601");
    assert_eq!(connection.batch([execute(0)]), "34000");

    connection.0.write_all(b"?\0\0\0\x04").unwrap();
    let farewell = connection.farewell();
    assert!(farewell.contains("FATAL") && farewell.contains("08P01"), "{farewell:?}");
    assert!(!setup.gateway.log().contains("panicked"));
}

#[test]
fn a_message_too_long_or_a_connection_too_many_is_told_why() {
    let setup = Setup::new();
    let mut seated = Vec::from_iter((0..256).map(|_| Connection::new(&setup.gateway)));
    let late = TcpStream::connect(setup.gateway.address()).unwrap();
    assert!(Connection(late, BytesMut::new()).farewell().contains("53300"));

    let mut greedy = seated.pop().unwrap();
    greedy.0.write_all(&[&b"Q\x20\0\0\0"[..], &vec![b' '; (1 << 20) - 4]].concat()).unwrap();
    assert!(greedy.farewell().contains("54000"));
    assert_eq!(seated[0].batch([parse("SELECT 1", &[]), describe()]), "[] [20]");
}
