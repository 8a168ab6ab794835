//! The demo's shop, which knows of Sworn only two headers, and its visitors.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

const VISITORS: usize = 200;
const PAUSE: Duration = Duration::from_millis(2);

/// The application's file.
pub(super) const APP: &str = include_str!("shop.toml");

/// An origin that serves until the process ends.
pub(super) struct Shop {
    pub(super) address: SocketAddr,
    served: Arc<AtomicU64>,
}

impl Shop {
    pub(super) fn open() -> io::Result<Self> {
        let (socket, served) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, Arc::<AtomicU64>::default());
        let this = Self { address: socket.local_addr()?, served: Arc::clone(&served) };
        std::thread::spawn(move || {
            for stream in socket.incoming().flatten() {
                served.fetch_add(1, Ordering::SeqCst);
                // A request that fails concerns only its visitor.
                let _ = serve(&stream);
            }
        });
        Ok(this)
    }

    /// How many requests it has had, by its own count.
    pub(super) fn served(&self) -> u64 {
        self.served.load(Ordering::SeqCst)
    }
}

fn serve(mut stream: &TcpStream) -> io::Result<()> {
    let head = read_head(stream)?;
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or("/");
    let basket = header(&head, "sworn-features").and_then(|features| {
        features.split(", ").find_map(|feature| feature.strip_prefix("basket="))
    });
    let change = match path.split('/').collect::<Vec<_>>()[..] {
        ["", "join", gender] => format!("consent=?1, gender={gender}"),
        ["", "add"] => format!(
            "basket={}",
            20.min(1 + basket.and_then(|items| items.parse().ok()).unwrap_or(0))
        ),
        ["", "pay"] => "basket=0".into(),
        _ => String::new(),
    };
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nSworn-Set: {change}\r\nConnection: close\r\nContent-Length: 3\r\n\r\nok\n"
    )
}

/// Browses the shop behind the edge at `address`, as a crowd of whom most consent, until `is_over`.
pub(super) fn browse(address: &str, is_over: &AtomicBool) -> io::Result<()> {
    let (mut rng, mut jars) = (fastrand::Rng::with_seed(5), vec![String::new(); VISITORS]);
    while !is_over.load(Ordering::SeqCst) {
        let visitor = rng.usize(..VISITORS);
        let path = match (jars[visitor].is_empty() && !visitor.is_multiple_of(5), rng.u8(..10)) {
            (true, _) => {
                format!("/join/{}", ["female", "male", "female", "male", "other"][visitor / 5 % 5])
            }
            (false, 0) => "/pay".into(),
            (false, 1..4) => "/add".into(),
            (false, _) => "/".into(),
        };
        let campaign = ["spring", "spring", "sale", ""][rng.usize(..4)];
        let mut stream = TcpStream::connect(address)?;
        stream.write_all(
            format!(
                "GET {path}?utm_campaign={campaign} HTTP/1.0\r\nCookie: {}\r\n\r\n",
                jars[visitor]
            )
            .as_bytes(),
        )?;
        if let Some(cookie) =
            header(&read_head(&stream)?, "set-cookie").and_then(|line| line.split(';').next())
        {
            jars[visitor] = cookie.to_owned();
        }
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

fn read_head(stream: &TcpStream) -> io::Result<Vec<String>> {
    BufReader::new(stream)
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
        .collect()
}

/// The edge writes names in lower case.
fn header<'a>(head: &'a [String], name: &str) -> Option<&'a str> {
    head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
