//! `sworn estimate`: equations (1) to (6) of Snatch, for one site's delays.

use clap::Args;
use sworn_files::Format;
use sworn_types::{Decimal, Field, Type, Value};

use crate::failure::Failure;
use crate::report;

/// Delays are one way, and all times are in milliseconds. The defaults are the paper's medians.
#[derive(Args)]
pub(crate) struct Estimate {
    /// From the visitor to the switch
    #[arg(long, value_name = "MS", default_value_t = 1.4, value_parser = millis)]
    client_switch: f64,
    /// From the visitor to the edge
    #[arg(long, value_name = "MS", default_value_t = 6.7, value_parser = millis)]
    client_edge: f64,
    /// From the edge to the origin
    #[arg(long, value_name = "MS", default_value_t = 43.6, value_parser = millis)]
    edge_origin: f64,
    /// From the origin to the analytics server
    #[arg(long, value_name = "MS", default_value_t = 75.5, value_parser = millis)]
    origin_analytics: f64,
    /// From the edge to the analytics server [default: as from the origin]
    #[arg(long, value_name = "MS", value_parser = millis)]
    edge_analytics: Option<f64>,
    /// From the switch to the analytics server [default: as from the edge]
    #[arg(long, value_name = "MS", value_parser = millis)]
    switch_analytics: Option<f64>,
    /// To transmit a request
    #[arg(long, value_name = "MS", default_value_t = 0.8, value_parser = millis)]
    transmit: f64,
    /// The edge's work on a request today
    #[arg(long, value_name = "MS", default_value_t = 136.6, value_parser = millis)]
    edge_time: f64,
    /// The origin's work, with its database
    #[arg(long, value_name = "MS", default_value_t = 241.6, value_parser = millis)]
    origin_time: f64,
    /// The analytics server's work today, with its queues
    #[arg(long, value_name = "MS", default_value_t = 500.0, value_parser = millis)]
    analytics_time: f64,
    /// To transmit a report
    #[arg(long, value_name = "MS", default_value_t = 0.0, value_parser = millis)]
    new_transmit: f64,
    /// The edge's work before it reports [default: as today, which the paper assumes]
    #[arg(long, value_name = "MS", value_parser = millis)]
    new_edge_time: Option<f64>,
    /// The aggregator's work; add half of any forwarding period
    #[arg(long, value_name = "MS", default_value_t = 1.0, value_parser = millis)]
    new_analytics_time: f64,
    /// table, csv or jsonl
    #[arg(long, default_value_t = Format::Table)]
    format: Format,
}

fn millis(text: &str) -> Result<f64, &'static str> {
    let millis = text.trim_end_matches("ms").trim().parse().ok();
    let millis = millis.filter(|millis| (0.0..1e9).contains(millis));
    millis.ok_or("write a number of milliseconds, such as 6.7")
}

impl Estimate {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let edge_analytics = self.edge_analytics.unwrap_or(self.origin_analytics);
        let work = self.transmit + self.edge_time + self.origin_time + self.analytics_time;
        let today = |trips: f64| {
            trips * (self.client_edge + self.edge_origin) + self.origin_analytics + work
        };
        let new_work = self.new_transmit
            + self.new_edge_time.unwrap_or(self.edge_time)
            + self.new_analytics_time;
        let at_edge = |trips: f64| trips * self.client_edge + edge_analytics + new_work;
        let at_switch = self.client_switch
            + self.switch_analytics.unwrap_or(edge_analytics)
            + self.new_analytics_time;
        // A request arrives after one trip, and two more for each round of handshake.
        let cases = [
            ("HTTP cookie", "QUIC 1-RTT", today(3.0), at_edge(3.0)),
            ("HTTP cookie", "QUIC 0-RTT", today(1.0), at_edge(1.0)),
            ("HTTP cookie", "TCP", today(3.0), at_edge(3.0)),
            ("HTTP cookie", "TCP and TLS 1.2", today(7.0), at_edge(7.0)),
            ("transport cookie", "QUIC 0-RTT", today(1.0), at_switch),
            ("transport cookie", "QUIC 1-RTT", today(3.0), at_switch),
        ];
        let tenths = |figure: f64| {
            if figure < 1e15 {
                Value::Decimal(Decimal::new((10.0 * figure).round() as i64, 1))
            } else {
                Value::Null
            }
        };
        let row = |(equation, (cookie, protocol, today, new)): (i64, (&str, &str, f64, f64))| {
            let names = [
                Value::Integer(equation),
                Value::Text(cookie.into()),
                Value::Text(protocol.into()),
            ];
            [names, [today, new, today / new].map(tenths)].concat()
        };
        let figure = Type::Decimal { precision: 18, scale: 1 };
        let fields = [
            ("equation", Type::Integer),
            ("counted_from", Type::Text),
            ("protocol", Type::Text),
            ("today_ms", figure),
            ("new_ms", figure),
            ("speed_up", figure),
        ];
        let fields = fields.map(|(name, ty)| Field::new(name, ty));
        let rows = Vec::from_iter((1..).zip(cases).map(row));
        report::output(|out| sworn_files::write_rows(out, self.format, &fields, &rows))?;
        report::note("this is a model of the time from a click to its result, and no measurement");
        Ok(())
    }
}
