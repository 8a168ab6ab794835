//! A visitor's country, from their address and the owner's MMDB file.

use std::net::IpAddr;
use std::path::Path;

use maxminddb::{Reader, path};

use crate::error::Error;

/// A database of countries or of cities, as MaxMind, DB-IP and IPinfo publish them.
#[derive(Debug)]
pub struct Countries(Reader<Vec<u8>>);

impl Countries {
    /// Reads the whole file.
    pub fn open(file: &Path) -> Result<Self, Error> {
        let invalid =
            |why| Error::Invalid(format!("{}: this is no MMDB file: {why}", file.display()));
        let bytes = std::fs::read(file).map_err(crate::error::at(file))?;
        Reader::from_source(bytes).map(Self).map_err(invalid)
    }

    pub(super) fn of(&self, address: IpAddr) -> Option<String> {
        let found = self.0.lookup(address).ok()?;
        let places = [&path!["country", "iso_code"][..], &path!["country_code"], &path!["country"]];
        let code: &str = places.into_iter().find_map(|place| found.decode_path(place).ok()?)?;
        (code.len() == 2).then(|| code.to_ascii_uppercase())
    }
}
