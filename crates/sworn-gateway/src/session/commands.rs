//! The statements that change a session: those of transactions, settings and cursors.

use std::rc::Rc;

use pgwire::messages::response::TransactionStatus;

use super::{Halt, MAX_PORTALS, Session, keep};
use crate::error::{Error, State};
use crate::portal::{Life, Portal};
use crate::statement::{Command, Cursor};
use crate::values::Formats;

impl Session<'_> {
    pub(super) fn run_command(&mut self, command: &Command) -> Result<(), Error> {
        match command {
            Command::Begin => self.status = TransactionStatus::Transaction,
            Command::Commit => self.end_transaction(self.status != TransactionStatus::Error),
            Command::RollBack => self.end_transaction(false),
            Command::Savepoint(name) => self.settings.save(name)?,
            Command::Release(name) => self.settings.release(name)?,
            Command::RollBackTo(name) => {
                self.settings.roll_back_to(name)?;
                if self.status == TransactionStatus::Error {
                    self.status = TransactionStatus::Transaction;
                }
            }
            Command::Set { name, value, is_local } => {
                self.settings.set(name, value.as_deref(), *is_local)?;
            }
            Command::ResetAll => self.settings.reset(),
            Command::Close(None) => self.portals.clear(),
            Command::Close(Some(name)) => {
                self.cursor(name)?;
                self.portals.remove(&Some(name.clone()));
            }
            Command::Deallocate(None) => self.statements.clear(),
            Command::Deallocate(name) => drop(self.statements.remove(name)),
            Command::Discard => {
                self.statements.clear();
                self.portals.clear();
                self.settings.reset();
            }
            Command::Nothing => {}
        }
        Ok(())
    }

    /// Outside `BEGIN`, each batch of requests is a transaction.
    pub(super) fn end_transaction(&mut self, is_committed: bool) {
        self.status = TransactionStatus::Idle;
        self.settings.end_transaction(is_committed);
        self.portals.retain(|_, portal| {
            if is_committed && portal.life == Life::ToBeHeld {
                portal.life = Life::Held;
            }
            portal.life == Life::Held
        });
    }

    /// The whole answer is verified now, before any of it is fetched.
    pub(super) fn declare(&mut self, cursor: &Cursor, statement: &Portal) -> Result<(), Halt> {
        if self.status == TransactionStatus::Idle && !cursor.is_held {
            let why = "a cursor needs a transaction; use BEGIN, or declare it WITH HOLD";
            return Err(State::NO_ACTIVE_TRANSACTION.because(why).into());
        } else if self.cursor(&cursor.name).is_ok() {
            let why = format!("there is already a cursor {:?}", cursor.name);
            return Err(State::DUPLICATE_CURSOR.because(why).into());
        }
        let formats = Formats(vec![cursor.is_binary.into()]);
        let mut portal = statement.inner(Rc::clone(&cursor.query), formats)?;
        portal.life = if cursor.is_held { Life::ToBeHeld } else { Life::Transaction };
        self.open(&mut portal)?;
        Ok(keep(&mut self.portals, Some(cursor.name.clone()), portal, (MAX_PORTALS, "portals"))?)
    }

    /// A portal that has its rows.
    pub(super) fn cursor(&mut self, name: &str) -> Result<&mut Portal, Error> {
        let found = self.portals.get_mut(&Some(name.into())).filter(|it| it.columns().is_some());
        found.ok_or_else(|| {
            State::INVALID_CURSOR_NAME.because(format!("there is no cursor {name:?}"))
        })
    }
}
