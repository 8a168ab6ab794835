//! One client's conversation: simple queries, prepared statements, portals and transactions.

mod commands;

use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use pgwire::messages::data::{NoData, ParameterDescription, RowDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    PortalSuspended, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus,
};
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};

use super::Source;
use super::cursor::Motion;
use super::error::{Error, State};
use super::portal::Portal;
use super::prepared::{Description, Prepared};
use super::settings::Settings;
use super::statement::{Command, Statement};
use super::types::Column;
use super::values::Formats;
use super::wire::Wire;

const MAX_STATEMENTS: usize = 1024;
/// Each can hold a whole answer.
const MAX_PORTALS: usize = 16;

pub(super) struct Session<'a> {
    wire: Wire,
    settings: Settings,
    source: &'a Source,
    status: TransactionStatus,
    /// The zone that the client was last told.
    told_zone: String,
    statements: HashMap<Option<String>, Rc<Prepared>>,
    portals: HashMap<Option<String>, Portal>,
}

/// Why a request was not carried out.
enum Halt {
    Failed(Error),
    Disconnected(io::Error),
}

impl<'a> Session<'a> {
    pub(super) fn new(wire: Wire, settings: Settings, source: &'a Source) -> Self {
        let (told_zone, statements, portals) = Default::default();
        Self {
            wire,
            settings,
            source,
            status: TransactionStatus::Idle,
            told_zone,
            statements,
            portals,
        }
    }

    pub(super) fn run(mut self) -> io::Result<()> {
        for &(name, value) in Settings::announced() {
            self.wire
                .send(Reply::ParameterStatus(ParameterStatus::new(name.into(), value.into())))?;
        }
        self.ready()?;
        // After an error, the rest of a batch of extended requests is skipped.
        let mut is_skipping = false;
        loop {
            let request = self.wire.receive()?;
            let ends_batch = match request {
                Request::Sync(_) => true,
                Request::Query(_) => !is_skipping,
                _ => false,
            };
            let outcome = match request {
                Request::Terminate(_) => return self.wire.flush(),
                Request::Sync(_) => Ok(()),
                _ if is_skipping => Ok(()),
                Request::Flush(_) => self.wire.flush().map_err(Halt::from),
                Request::Query(query) => self.query(&query.query),
                Request::Parse(parse) => self.parse(parse),
                Request::Bind(bind) => self.bind(bind),
                Request::Describe(describe) => self.describe(describe),
                Request::Execute(execute) => self.execute(execute),
                Request::Close(close) => self.close(close),
                _ => {
                    let error = State::PROTOCOL_VIOLATION.because("unexpected message");
                    return Err(self.wire.hang_up(error));
                }
            };
            match outcome {
                Ok(()) => {}
                Err(Halt::Disconnected(error)) => return Err(error),
                Err(Halt::Failed(error)) => {
                    if self.status == TransactionStatus::Idle {
                        self.end_transaction(false);
                    }
                    (is_skipping, self.status) = (true, self.status.to_error_state());
                    self.wire.send(Reply::ErrorResponse(error.with_severity("ERROR").into()))?;
                }
            }
            if ends_batch {
                is_skipping = false;
                self.ready()?;
            }
        }
    }

    fn ready(&mut self) -> io::Result<()> {
        if self.status == TransactionStatus::Idle {
            self.end_transaction(true);
        }
        if self.told_zone != self.settings.zone().shown {
            self.told_zone = self.settings.zone().shown.clone();
            let status = ParameterStatus::new("TimeZone".into(), self.told_zone.clone());
            self.wire.send(Reply::ParameterStatus(status))?;
        }
        self.wire.send(Reply::ReadyForQuery(ReadyForQuery::new(self.status)))
    }

    fn query(&mut self, sql: &str) -> Result<(), Halt> {
        let mut statements = Statement::parse_all(sql)?;
        statements.extend(statements.is_empty().then_some(Statement::Empty));
        for statement in statements {
            let formats = match &statement {
                Statement::Fetch(_, name) => self.cursor(name)?.formats.clone(),
                _ => Formats::default(),
            };
            let prepared = Prepared::new(statement.into(), &[])?.into();
            let mut portal = Portal::new(prepared, Vec::new(), formats);
            self.open(&mut portal)?;
            if let Some(columns) = portal.columns() {
                self.send_columns(Some(columns), &portal.formats)?;
            }
            self.drain(&mut portal, i64::MAX)?;
        }
        Ok(())
    }

    fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<(), Halt> {
        let mut statements = Statement::parse_all(&query)?;
        let statement = statements.pop().unwrap_or(Statement::Empty);
        if !statements.is_empty() {
            let why = "only one statement can be prepared at a time";
            return Err(State::SYNTAX_ERROR.because(why).into());
        }
        let prepared = Prepared::new(statement.into(), &type_oids)?.into();
        keep(&mut self.statements, name, prepared, (MAX_STATEMENTS, "prepared statements"))?;
        Ok(self.wire.send(Reply::ParseComplete(ParseComplete::new()))?)
    }

    fn bind(&mut self, bind: Bind) -> Result<(), Halt> {
        let prepared = self.prepared(&bind.statement_name)?;
        let formats = Formats(bind.parameter_format_codes);
        let arguments =
            prepared.arguments(&bind.parameters, &formats, self.source, &self.settings)?;
        let portal = Portal::new(prepared, arguments, Formats(bind.result_column_format_codes));
        keep(&mut self.portals, bind.portal_name, portal, (MAX_PORTALS, "portals"))?;
        Ok(self.wire.send(Reply::BindComplete(BindComplete::new()))?)
    }

    fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Result<(), Halt> {
        if target_type != TARGET_TYPE_BYTE_STATEMENT {
            return self.with_portal(name, |this, portal| {
                this.send_columns(portal.columns(), &portal.formats)
            });
        }
        let prepared = self.prepared(&name)?;
        if let Statement::Fetch(_, name) = &*prepared.statement {
            let columns = self.cursor(name)?.columns().map(<[_]>::to_vec);
            prepared.description.get_or_init(|| Description { parameters: Vec::new(), columns });
        }
        let description = prepared.describe(self.source, &self.settings)?;
        let oids = description.parameters.iter().map(|ty| ty.oid()).collect();
        self.wire.send(Reply::ParameterDescription(ParameterDescription::new(oids)))?;
        self.send_columns(description.columns.as_deref(), &Formats::default())
    }

    fn execute(&mut self, Execute { name, max_rows, .. }: Execute) -> Result<(), Halt> {
        let most = if max_rows > 0 { max_rows.into() } else { i64::MAX };
        self.with_portal(name, |this, portal| this.drain(portal, most))
    }

    fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<(), Halt> {
        match target_type {
            TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&name)),
            _ => drop(self.portals.remove(&name)),
        }
        Ok(self.wire.send(Reply::CloseComplete(CloseComplete::new()))?)
    }

    fn prepared(&self, name: &Option<String>) -> Result<Rc<Prepared>, Error> {
        let missing =
            || State::INVALID_STATEMENT_NAME.because("there is no such prepared statement");
        self.statements.get(name).cloned().ok_or_else(missing)
    }

    /// Opens a portal and hands it to `work`. One that fails is gone.
    fn with_portal(
        &mut self,
        name: Option<String>,
        work: impl FnOnce(&mut Self, &mut Portal) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let missing = || State::INVALID_CURSOR_NAME.because("there is no such portal");
        let mut portal = self.portals.remove(&name).ok_or_else(missing)?;
        self.open(&mut portal)?;
        work(self, &mut portal)?;
        self.portals.insert(name, portal);
        Ok(())
    }

    fn open(&mut self, portal: &mut Portal) -> Result<(), Halt> {
        let recovers = matches!(
            *portal.prepared.statement,
            Statement::Empty
                | Statement::Command(
                    Command::Commit | Command::RollBack | Command::RollBackTo(_),
                    _
                )
        );
        if self.status == TransactionStatus::Error && !recovers {
            let why = "the transaction has failed; end it with ROLLBACK";
            return Err(State::IN_FAILED_TRANSACTION.because(why).into());
        }
        if let Statement::Fetch(motion, name) = &*Rc::clone(&portal.prepared.statement)
            && portal.columns().is_none()
        {
            portal.fetch(self.cursor(name)?, *motion)?;
        }
        for remark in portal.open(self.source, &mut self.settings)? {
            self.wire.send(Reply::NoticeResponse(remark.into()))?;
        }
        Ok(())
    }

    fn send_columns(&mut self, columns: Option<&[Column]>, formats: &Formats) -> Result<(), Halt> {
        Ok(self.wire.send(match columns {
            Some(columns) => Reply::RowDescription(RowDescription::new(formats.describe(columns))),
            None => Reply::NoData(NoData::new()),
        })?)
    }

    /// Carries out a portal's command, or sends at most this many of its rows.
    fn drain(&mut self, portal: &mut Portal, most: i64) -> Result<(), Halt> {
        let done = |tag: String| Reply::CommandComplete(CommandComplete::new(tag));
        let last = match &*Rc::clone(&portal.prepared.statement) {
            Statement::Empty => Reply::EmptyQueryResponse(EmptyQueryResponse::new()),
            Statement::Command(command, tag) => {
                let tag = if self.status == TransactionStatus::Error { "ROLLBACK" } else { tag };
                self.run_command(command).map(|()| done(tag.into()))?
            }
            Statement::Declare(cursor) => {
                self.declare(cursor, portal).map(|()| done("DECLARE CURSOR".into()))?
            }
            Statement::Move(motion, name) => {
                done(format!("MOVE {}", self.cursor(name)?.go(*motion).len()))
            }
            statement => {
                let places = portal.go(Motion::Over(most));
                for &place in &places {
                    self.wire
                        .send(Reply::DataRow(portal.encode(place, self.settings.zone().rules)?))?;
                }
                match (places.len(), statement) {
                    (count, _) if count as i64 == most => {
                        Reply::PortalSuspended(PortalSuspended::new())
                    }
                    (count, Statement::Fetch(..)) => done(format!("FETCH {count}")),
                    (count, _) => done(format!("SELECT {count}")),
                }
            }
        };
        Ok(self.wire.send(last)?)
    }
}

fn keep<T>(
    kept: &mut HashMap<Option<String>, T>,
    name: Option<String>,
    item: T,
    (most, what): (usize, &str),
) -> Result<(), Error> {
    if kept.len() >= most && !kept.contains_key(&name) {
        return Err(State::PROGRAM_LIMIT_EXCEEDED
            .because(format!("a connection can have at most {most} {what}")));
    }
    kept.insert(name, item);
    Ok(())
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Disconnected(error)
    }
}
