//! The requests with which a mirror copies from a server.

use sworn_protocol::route;
use ureq::{BodyReader, RequestBuilder};

use super::Sent;
use crate::error::Error;
use crate::transport::{Server, WAIT_TIMEOUT, accepted, behind};

/// A reply that is still coming, and why its server says that it is behind, if it does.
type Frames = (BodyReader<'static>, Option<String>);

impl Server {
    /// Tells it what a mirror holds, and asks for the frames that bring all of that to one instant.
    /// If it has nothing newer, it first waits a little.
    pub fn copy_all(&self, wants: &[u8]) -> Result<Frames, Error> {
        let url = self.at(route::COPY_ALL, &[]);
        self.frames(|| self.waiting(self.agent.post(&url)).send(wants))
    }

    /// Asks for the frames that bring a copy of a stream's log of size `since` up to date, and
    /// whether the server is behind. If it has nothing newer, it first waits a little.
    pub fn copy(&self, stream: &str, since: u64) -> Result<Frames, Error> {
        let url = format!("{}?since={since}", self.at(route::COPY, &[stream]));
        self.frames(|| self.waiting(self.agent.get(&url)).call())
    }

    /// Tells it the shapes of the costly queries that were asked of a stream here.
    pub fn report_shapes(&self, stream: &str, report: &[u8]) -> Result<(), Error> {
        let url = self.at(route::SHAPES, &[stream]);
        accepted(self.send(|| {
            super::within(WAIT_TIMEOUT, self.authorised(self.agent.post(&url))).send(report)
        })?)
        .map(drop)
    }

    fn waiting<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        self.authorised(request).config().timeout_recv_response(Some(WAIT_TIMEOUT)).build()
    }

    fn frames(&self, request: impl Fn() -> Sent) -> Result<Frames, Error> {
        let response = accepted(self.send(request)?)?;
        let behind = behind(&response);
        Ok((response.into_body().into_reader(), behind))
    }
}
