//! The two ways in which an aggregator reaches a publisher.

use std::sync::Arc;

use sworn_client::Producer;
use sworn_files::Format;
use sworn_protocol::Provenance;
use sworn_store::{Bookmark, Step, Store, User, Writer};

use super::shipping::{Parcel, Shipment, Sink};
use crate::error::Error;

/// Writes go through the directory's server, if it has one.
impl Sink for Arc<Store> {
    fn execute(&self, script: &str) -> Result<(), Error> {
        Ok(Writer::open(self, || {})?.write(Step::Script(script.to_owned())).map(drop)?)
    }

    fn bookmark(&self, stream: &str, name: &str) -> Result<String, Error> {
        let snapshot = self.snapshot()?;
        let Some(stream) = snapshot.find(stream)? else { return Ok(String::new()) };
        Ok(snapshot.bookmark(&stream, &User::owner(), name)?)
    }

    fn deliver(&self, name: &str, shipments: &[Shipment<'_>]) -> Result<(), Error> {
        let mut steps = Vec::new();
        for Shipment { stream, parcels, from, to } in shipments {
            for Parcel { fields, rows, .. } in *parcels {
                steps.push(Step::Counted(stream.to_string(), fields.clone(), rows.clone()));
            }
            let bookmark = Bookmark { name: name.to_owned(), from: from.clone(), to: to.clone() };
            steps.push(Step::Bookmark(stream.to_string(), bookmark));
        }
        Ok(Writer::open(self, || {})?.write_all(steps).map(drop)?)
    }
}

impl Sink for Producer {
    fn execute(&self, script: &str) -> Result<(), Error> {
        Ok(self.execute(script).map(drop)?)
    }

    fn bookmark(&self, stream: &str, name: &str) -> Result<String, Error> {
        Ok(self.bookmark(stream, name)?)
    }

    fn deliver(&self, name: &str, shipments: &[Shipment<'_>]) -> Result<(), Error> {
        for Shipment { stream, parcels, from, to } in shipments {
            let mut body = Vec::new();
            for Parcel { fields, rows, .. } in *parcels {
                let rows = Vec::from_iter((0..rows.rows()).map(|row| rows.row(row)));
                sworn_files::write_rows(&mut body, Format::Jsonl, fields, &rows)?;
            }
            let (bookmark, from, to) = (Some(name.to_owned()), from.clone(), to.clone());
            let provenance = Provenance { bookmark, from, to, notes: None };
            self.send_with(stream, None, &body, &provenance, "skip")?;
        }
        Ok(())
    }
}
