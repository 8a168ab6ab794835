//! A server whose readers ask for too much.

use std::io::Write;
use std::net::TcpStream;

use sworn_client::Producer;

use crate::scene::{COUNT, Scene, Server, eventually};

/// Each takes hours: on every row, on one row, and before any is read.
const COSTLY: [&str; 3] = [
    "SELECT item FROM sales ORDER BY length(replace(lpad(item, 4000000, 'x'), 'x', 'y')) \
     + length(upper(reverse(lpad(item, 4000000, 'x')))) + length(lower(rpad(item, 4000000, 'Σ'))) LIMIT 1",
    "SELECT item FROM sales WHERE lpad(item, 4000000, 'x') ILIKE '%' || lpad('y', 990, 'x') LIMIT 1",
    "SELECT lpad('', 4000000, 'x') ILIKE '%' || lpad('y', 990, 'x') AND lpad('', 4000000, 'z') ILIKE '%' || lpad('y', 990, 'z') FROM sales",
];

fn ask_and_wait(server: &Server, sql: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    let head =
        format!("POST /v1/query HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n", sql.len());
    socket.write_all((head + sql).as_bytes()).unwrap();
    socket
}

#[test]
fn costly_queries_leave_room_for_the_rest_and_end_with_their_clients() {
    let scene = Scene::published();
    let token = scene.sql("CREATE USER admin SUPERUSER").ok().out;
    let server = scene.start("serve --data pub --max-query-time 1h");
    let cores = std::thread::available_parallelism().unwrap().get().max(2);
    for sql in COSTLY {
        let sockets = Vec::from_iter((0..2 * cores).map(|_| ask_and_wait(&server, sql)));
        assert!(eventually(|| server.metric("costly_queries") == cores as u64), "{sql}");
        let admin = Producer::new(&server.url, token.trim()).unwrap();
        admin.execute("REVOKE INSERT ON sales FROM admin").unwrap();
        let user = format!("{} --token {}", server.url, token.trim());
        assert_eq!(scene.ask(&user, "SELECT count(DISTINCT total) FROM sales").rows(), "100");
        assert!(eventually(|| scene.ask(&server.url, COUNT).out == "count\n1000\n"));
        drop(sockets);
        assert!(eventually(|| server.metric("costly_queries") == 0), "{sql}");
    }
}

#[test]
fn a_query_past_its_time_or_its_memory_is_refused() {
    let scene = Scene::published();
    let notes = (0..3000).map(|n| format!("{}\n", format!("{n:010}").repeat(99) + "x"));
    scene.write("notes.csv", "note\n".to_owned() + &String::from_iter(notes));
    scene.run("ingest notes.csv --stream notes --public --data pub").ok();

    let server = scene.start("serve --data pub --max-query-time 100ms");
    for sql in COSTLY {
        scene.ask(&server.url, sql).fails(1, "more than the 100ms that this server allows");
    }
    drop(server);
    let server = scene.start("serve --data pub --max-query-memory 32");

    let ranks = "SELECT 1 FROM notes ORDER BY lpad(note, 1000000, note) LIMIT 2000";
    scene.ask(&server.url, ranks).fails(1, "more than the 32 MiB of memory");
    // Rows are sent as they are read, however many there are.
    let union = ["SELECT * FROM notes"; 16].join(" UNION ALL ");
    for _ in 0..3 {
        assert_eq!(scene.ask(&server.url, &union).ok().out.lines().count(), 48_001);
    }
}
