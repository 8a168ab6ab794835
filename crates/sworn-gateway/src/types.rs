//! Sworn's types as PostgreSQL's.

use pgwire::api::Type as PgType;
use sworn_query::Kind;
use sworn_types::{Field, Type};

/// One of PostgreSQL's types that the gateway knows.
pub(super) struct Known {
    pub(super) own: PgType,
    pub(super) array: PgType,
    /// As `format_type` gives it.
    name: &'static str,
    /// What holds its values.
    held: (Type, Kind),
    /// In bytes, or -1 if that varies.
    pub(super) size: i16,
    pub(super) category: &'static str,
}

const NUMERIC: Type = Type::Decimal { precision: Type::MAX_DIGITS, scale: 0 };

/// Of those that are held alike, a client is told the first.
pub(super) static TYPES: [Known; 20] = {
    use Kind::*;
    use PgType as Pg;
    const TIME: Type = Type::TIMESTAMP;
    const fn row(
        own: Pg,
        array: Pg,
        name: &'static str,
        held: (Type, Kind),
        size: i16,
        category: &'static str,
    ) -> Known {
        Known { own, array, name, held, size, category }
    }
    [
        row(Pg::BOOL, Pg::BOOL_ARRAY, "boolean", (Type::Boolean, Plain), 1, "B"),
        row(Pg::INT8, Pg::INT8_ARRAY, "bigint", (Type::Integer, Plain), 8, "N"),
        row(Pg::INT4, Pg::INT4_ARRAY, "integer", (Type::Integer, Plain), 4, "N"),
        row(Pg::INT2, Pg::INT2_ARRAY, "smallint", (Type::Integer, Plain), 2, "N"),
        row(Pg::OID, Pg::OID_ARRAY, "oid", (Type::Integer, Plain), 4, "N"),
        row(Pg::NUMERIC, Pg::NUMERIC_ARRAY, "numeric", (NUMERIC, Plain), -1, "N"),
        row(Pg::FLOAT8, Pg::FLOAT8_ARRAY, "double precision", (Type::Double, Plain), 8, "N"),
        row(Pg::FLOAT4, Pg::FLOAT4_ARRAY, "real", (Type::Double, Plain), 4, "N"),
        row(Pg::TEXT, Pg::TEXT_ARRAY, "text", (Type::Text, Plain), -1, "S"),
        row(Pg::VARCHAR, Pg::VARCHAR_ARRAY, "character varying", (Type::Text, Plain), -1, "S"),
        row(Pg::BPCHAR, Pg::BPCHAR_ARRAY, "character", (Type::Text, Plain), -1, "S"),
        row(Pg::NAME, Pg::NAME_ARRAY, "name", (Type::Text, Plain), 64, "S"),
        row(Pg::CHAR, Pg::CHAR_ARRAY, "\"char\"", (Type::Text, Plain), 1, "Z"),
        row(Pg::JSON, Pg::JSON_ARRAY, "json", (Type::Text, Json), -1, "U"),
        row(Pg::JSONB, Pg::JSONB_ARRAY, "jsonb", (Type::Text, Jsonb), -1, "U"),
        row(Pg::BYTEA, Pg::BYTEA_ARRAY, "bytea", (Type::Bytes, Plain), -1, "U"),
        row(Pg::TIMESTAMPTZ, Pg::TIMESTAMPTZ_ARRAY, INSTANT, (TIME, Plain), 8, "D"),
        row(Pg::TIMESTAMP, Pg::TIMESTAMP_ARRAY, LOCAL, (TIME, Local), 8, "D"),
        row(Pg::DATE, Pg::DATE_ARRAY, "date", (TIME, Date), 4, "D"),
        row(Pg::INTERVAL, Pg::INTERVAL_ARRAY, "interval", (Type::Interval, Plain), 16, "T"),
    ]
};
const INSTANT: &str = "timestamp with time zone";
const LOCAL: &str = "timestamp without time zone";

/// A column of an answer.
#[derive(Clone)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) kind: Kind,
}

impl Column {
    /// Those that `kinds` does not reach are plain.
    pub(super) fn all(fields: &[Field], kinds: &[Kind]) -> Vec<Self> {
        let column = |(place, Field { name, ty }): (usize, &Field)| Self {
            name: name.clone(),
            ty: *ty,
            kind: kinds.get(place).copied().unwrap_or_default(),
        };
        fields.iter().enumerate().map(column).collect()
    }

    pub(super) fn postgres(&self) -> PgType {
        match postgres(self.ty, self.kind) {
            // asyncpg reads an array only if its look-up of types gives this column as a byte.
            PgType::TEXT if self.name == "elemdelim" => PgType::CHAR,
            ty => ty,
        }
    }
}

fn holding(ty: Type, kind: Kind) -> Option<&'static Known> {
    let ty = match ty {
        Type::Decimal { .. } => NUMERIC,
        Type::Timestamp(_) => Type::TIMESTAMP,
        _ => ty,
    };
    [kind, Kind::Plain].into_iter().find_map(|kind| TYPES.iter().find(|it| it.held == (ty, kind)))
}

/// The type that a client is told.
pub(super) fn postgres(ty: Type, kind: Kind) -> PgType {
    let told = match kind {
        Kind::Array(ty, &kind) => holding(ty, kind).map(|it| &it.array),
        _ => holding(ty, kind).map(|it| &it.own),
    };
    told.cloned().unwrap_or(PgType::TEXT)
}

/// A type or, for an array, that of its elements.
pub(super) fn known(ty: &PgType) -> Option<&'static Known> {
    TYPES.iter().find(|it| it.own == *ty || it.array == *ty)
}

pub(super) fn element(ty: &PgType) -> Option<&PgType> {
    TYPES.iter().find(|it| it.array == *ty).map(|it| &it.own)
}

/// Whether it is one of the types of plain text.
pub(super) fn is_text(ty: &PgType) -> bool {
    TYPES.iter().any(|it| it.own == *ty && it.held == (Type::Text, Kind::Plain))
}

/// What a query casts a value of this type to.
pub(super) fn cast_name(ty: &PgType) -> String {
    let told = known(ty).and_then(|it| holding(it.held.0, it.held.1));
    format!("{}{}", told.map_or("text", |it| it.name), element(ty).map_or("", |_| "[]"))
}

/// The type that a cast to the name with these words gives.
pub(super) fn named(name: &str, is_array: bool) -> Option<PgType> {
    let found = TYPES.iter().find(|it| [it.name, it.own.name()].contains(&name));
    let found = match (name, found) {
        ("decimal", _) => holding(NUMERIC, Kind::Plain),
        ("oid", _) => found,
        (_, Some(found)) => holding(found.held.0, found.held.1),
        (_, None) => holding(name.parse().ok()?, Kind::Plain),
    };
    found.map(|it| if is_array { &it.array } else { &it.own }.clone())
}

/// The number of each type, and its name in SQL.
pub(super) fn names() -> impl Iterator<Item = (u32, String)> {
    let both =
        |it: &Known| [(it.own.oid(), it.name.into()), (it.array.oid(), format!("{}[]", it.name))];
    TYPES.iter().flat_map(both)
}

/// The same with the names that `pg_type` has.
pub(super) fn aliases() -> impl Iterator<Item = (u32, String)> {
    TYPES.iter().flat_map(|it| [&it.own, &it.array]).map(|ty| (ty.oid(), ty.name().into()))
}
