//! The Rust client, behind `sworn_client.Client`.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use sworn_client::{Client, Error, Outlets, PublicKey, Quorum, Start, WriteId};

use crate::answer::{Answer, Checked};
use crate::error::{of_file, raise};
use crate::job;
use crate::receipt::Receipt;
use crate::watch::Watch;
use crate::zone::Zone;

/// A client, with the key that it was built with.
#[pyclass(module = "sworn_client._native", frozen)]
pub(crate) struct Reader {
    client: Client,
    key: PublicKey,
    zone: Option<Zone>,
    has_token: bool,
}

/// The arguments of `sworn_client.connect`, in a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    servers: Vec<String>,
    key: String,
    token: Option<String>,
    max_age: Option<f64>,
    witnesses: Witnesses,
    state_dir: Option<PathBuf>,
    timezone: Option<String>,
    authorities: Option<Vec<u8>>,
    allow_plain_http: bool,
}

/// Their keys, and how many must have cosigned if not all.
#[derive(FromPyObject)]
pub(crate) struct Witnesses(Vec<String>, Option<i64>);

impl Witnesses {
    pub(crate) fn quorum(&self) -> Result<Quorum, Error> {
        let keys = self.0.iter().map(|key| key.trim().parse()).collect::<Result<Vec<_>, _>>()?;
        match self.1.map(usize::try_from) {
            None => Quorum::new(keys, self.0.len()),
            Some(Ok(needed @ 1..)) => Quorum::new(keys, needed),
            Some(_) => Err(Error::invalid("a quorum is at least 1")),
        }
    }
}

impl Settings {
    fn build(self) -> Result<Reader, Error> {
        let key: PublicKey = self.key.trim().parse()?;
        let max_age = self.max_age.map(Duration::try_from_secs_f64).transpose();
        let max_age = max_age.map_err(|_| Error::invalid("max_age is negative, or not finite"))?;
        let (zone, has_token) = (self.timezone.as_deref().map(Zone::new), self.token.is_some());
        let mut builder = Client::builder(key.clone()).quorum(self.witnesses.quorum()?);
        builder = self.servers.into_iter().fold(builder, |it, url| it.server(url));
        builder = self.token.into_iter().fold(builder, |it, token| it.token(token));
        builder = max_age.into_iter().fold(builder, |it, age| it.max_age(age));
        builder = self.state_dir.into_iter().fold(builder, |it, dir| it.state_dir(dir));
        builder = self.authorities.into_iter().fold(builder, |it, pem| it.tls_authorities(pem));
        if self.allow_plain_http {
            builder = builder.allow_plain_http();
        }
        Ok(Reader { client: builder.build()?, key, zone: zone.transpose()?, has_token })
    }
}

#[pymethods]
impl Reader {
    #[new]
    fn new(settings: Settings) -> PyResult<Self> {
        settings.build().map_err(raise)
    }

    /// The file `proof` must exist. It holds a sound proof only if this returns.
    fn query(
        &self,
        py: Python<'_>,
        sql: &str,
        after: Option<&str>,
        proof: Option<PathBuf>,
    ) -> PyResult<Answer> {
        let sql = self.zone.as_ref().map_or_else(|| Ok(sql.into()), |it| it.in_question(sql));
        let sql = sql.map_err(raise)?;
        let after = after.map(str::parse::<WriteId>).transpose().map_err(raise)?;
        let open = |path| File::options().write(true).open(path).map_err(|why| of_file(path, why));
        let proof = py.detach(|| proof.as_deref().map(open).transpose())?;
        let (client, key) = (self.client.clone(), self.key.clone());
        let checked = job::run(py, move |stop| {
            let outlets = Outlets { proof: proof.as_ref(), stop: Some(stop), ..Outlets::default() };
            Checked::gather(&key, outlets, |it| client.query_into(&sql, after.as_ref(), it))
        });
        checked?.into_answer(py)
    }

    fn watch(&self, py: Python<'_>, sql: &str, from_start: bool) -> PyResult<Watch> {
        let sql = self.zone.as_ref().map_or_else(|| Ok(sql.into()), |it| it.in_continuous(sql));
        let start = if from_start { Start::Earliest } else { Start::Latest };
        py.detach(|| Watch::new(&self.client, &self.key, &sql?, start)).map_err(raise)
    }

    fn send(
        &self,
        stream: &str,
        frame: &Bound<'_, PyAny>,
        idempotency_key: Option<&str>,
    ) -> PyResult<Receipt> {
        if !self.has_token {
            let why = "sending rows needs connect(…, token=…); CREATE USER prints a token";
            return Err(raise(Error::refused(why)));
        }
        Receipt::of_sending(&self.client, stream, frame, idempotency_key)
    }
}
