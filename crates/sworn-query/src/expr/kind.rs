//! The SQL types that are held as another.

use sworn_types::Type;

/// What a value means, where several of SQL's types are held as one [`Type`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// No more than its type says. A timestamp is then an instant.
    #[default]
    Plain,
    /// A date, held as its midnight in UTC.
    Date,
    /// A timestamp without a time zone, held as the instant at which a UTC clock shows it.
    Local,
    /// An interval that was written without days, so that 24 of its hours are not a zone's day.
    Hours,
    /// JSON text, as it was written.
    Json,
    /// JSON text, in the one spelling that PostgreSQL's `jsonb` has.
    Jsonb,
    /// An array of elements of this type and kind, held as text such as `{a,"b c",NULL}`.
    Array(Type, &'static Kind),
}
