//! What a stream is made of, and how `CREATE STREAM` and `ALTER STREAM` set that.

use sworn_query::Rollup;
use sworn_query::{Alteration, ColumnDefinition, Formula};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::CURRENT;
use sworn_types::schema::SchemaError;
use sworn_types::schema::same_name;
use sworn_types::{Field, Partition, Schema, Type};
use sworn_verify::Root;
use sworn_verify::{Application, Layout, LayoutKind, Settings, State, View};
use sworn_verify::{Author, RollupDefinition};

use crate::SealError;
use crate::covers::ROWS_PER_GROUP;
use crate::spine::Draft;

const MAX_DECLARED: usize = 16;
/// The options that are not [`Settings`].
const SHAPING: [&str; 5] = ["time", "index", "layout", "block", "partitions"];

/// A new stream's columns, layout and options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub(crate) schema: Schema,
    pub(crate) formulas: Vec<(usize, String)>,
    pub(crate) layout: Layout,
    pub(crate) settings: Settings,
    pub(crate) view: Option<View>,
    pub(crate) partition: Partition,
}

impl Definition {
    /// A stream whose columns were inferred from its first rows, and may evolve with later ones.
    pub fn new(
        schema: Schema,
        kind: LayoutKind,
        index: &[String],
        block_rows: u32,
    ) -> Result<Self, SealError> {
        let index = column_ids(&schema, index.iter().map(String::as_str))?;
        let layout = Layout::new(kind, block_rows, index);
        check_layout(&layout)?;
        Ok(Self::inferred(schema, layout))
    }

    fn inferred(schema: Schema, layout: Layout) -> Self {
        Self {
            schema,
            formulas: Vec::new(),
            layout,
            settings: Settings { evolves: true, ..Settings::default() },
            view: None,
            partition: Partition::ONLY,
        }
    }

    /// The stream that `CREATE STREAM` declares.
    pub fn declare(
        columns: &[ColumnDefinition],
        options: &[(String, String)],
    ) -> Result<Self, SealError> {
        let is_time = |column: &&ColumnDefinition| matches!(column.ty, Some(Type::Timestamp(_)));
        let times =
            Vec::from_iter(columns.iter().filter(is_time).map(|column| column.name.as_str()));
        let named = options.iter().rfind(|(option, _)| option.eq_ignore_ascii_case("time"));
        let time = match (named, times.as_slice()) {
            (Some((_, time)), _) => {
                Some(time.as_str()).filter(|time| !time.eq_ignore_ascii_case("_arrival"))
            }
            (None, [] | [_]) => times.first().copied(),
            (None, _) => return Err(SealError::SeveralTimes(times.join(", "))),
        };
        // A computed column's type can depend on those before it, so they are settled in order.
        let field = |column: &ColumnDefinition| {
            Field::new(&column.name, column.ty.unwrap_or(Type::TIMESTAMP))
        };
        let (mut fields, mut formulas) = (Vec::from_iter(columns.iter().map(field)), Vec::new());
        for (place, column) in
            columns.iter().enumerate().filter(|(_, column)| column.formula.is_some())
        {
            let schema = Schema::new(&fields, time)?;
            let id = schema.require(&column.name)?;
            fields[place].ty = column_type(column, &schema, id)?;
            formulas.extend(column.formula.clone().map(|sql| (id, sql)));
        }
        let schema = Schema::new(&fields, time)?;

        let (kind, block_rows) = (LayoutKind::default(), Layout::DEFAULT_BLOCK_ROWS);
        let mut layout = Layout::new(kind, block_rows, Vec::new());
        let (mut settings, mut partition) = (Settings::default(), Partition::ONLY);
        for (option, value) in options {
            if option.eq_ignore_ascii_case("partitions") {
                let count = value.trim().parse().ok().filter(|n| (1..=Partition::MAX).contains(n));
                partition.count = count.ok_or_else(|| SealError::OptionValue {
                    option: option.clone(),
                    takes: "a number from 1 to 64",
                })?;
            } else {
                set(option, Some(value), &schema, &mut layout, &mut settings)?;
            }
        }
        check_layout(&layout)?;
        Ok(Self { schema, formulas, layout, settings, view: None, partition })
    }

    /// Whether it is of a view.
    pub fn is_view(&self) -> bool {
        self.view.is_some()
    }

    /// The same stream, as a view.
    pub fn into_view(self, view: View) -> Self {
        Self { view: Some(view), ..self }
    }

    /// How many partitions the stream has.
    pub fn partitions(&self) -> u32 {
        self.partition.count
    }

    /// The same, for this partition. Those of one stream must be created at one moment.
    pub fn for_partition(self, partition: Partition) -> Self {
        Self { partition, ..self }
    }

    /// Writes a definition that [`new`](Self::new) made.
    pub fn encode(&self, w: &mut Writer) {
        self.schema.encode(w);
        self.layout.encode(w);
    }

    /// Reads such a definition.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let schema = Schema::decode(r)?;
        Layout::decode(&schema, CURRENT, r).map(|layout| Self::inferred(schema, layout))
    }
}

impl Draft<'_> {
    pub(crate) fn alter(&mut self, alteration: &Alteration) -> Result<(), SealError> {
        let State { schema, layout, settings, rows, .. } = &mut *self.state;
        match alteration {
            Alteration::Add(column) if schema.find(&column.name).is_some() => {
                Err(SchemaError::Repeated(column.name.clone()).into())
            }
            Alteration::AddIfAbsent(column) if schema.find(&column.name).is_some() => Ok(()),
            Alteration::Add(column) | Alteration::AddIfAbsent(column) => {
                let id = schema.types().len();
                let field = Field::new(&column.name, column_type(column, schema, id)?);
                self.evolve(&[field])?;
                self.state.formulas.extend(column.formula.clone().map(|sql| (id, sql)));
                Ok(())
            }
            Alteration::Widen(field) => {
                schema.require(&field.name)?;
                self.evolve(std::slice::from_ref(field))
            }
            Alteration::Rollup(name, sql) => {
                layout.rollups.retain(
                    |it| !matches!(&it.author, Author::Declared(own) if same_name(own, name)),
                );
                let Some(sql) = sql else { return Ok(()) };
                let rollup = Rollup::declare(sql, schema).map_err(SealError::Rollup)?;
                layout
                    .rollups
                    .retain(|it| it.author != Author::Learned || !rollup.has_all_of(&it.rollup));
                let author = Author::Declared(name.clone());
                layout.rollups.push(RollupDefinition {
                    author,
                    rollup,
                    rows_per_group: ROWS_PER_GROUP,
                });
                Ok(())
            }
            Alteration::Set(option, name) if option == "application" => self.hand_over(name),
            Alteration::Set(option, value) => {
                let before = layout.block_rows;
                set(option, value.as_deref(), schema, layout, settings)?;
                if layout.block_rows != before && rows.end > 0 {
                    return Err(SealError::Layout(
                        "a stream's block size is fixed once it has had rows",
                    ));
                }
                Ok(())
            }
        }
    }

    /// Makes the stream's further rows those of an application, for good.
    fn hand_over(&mut self, name: &Option<String>) -> Result<(), SealError> {
        let (state, name) =
            (&mut *self.state, name.as_deref().unwrap_or_default().to_ascii_lowercase());
        let takes = match &state.application {
            Some(own) if own.name == name => return Ok(()),
            Some(_) => "no other value once it is set",
            None if name.is_empty()
                || !state.name.to_ascii_lowercase().starts_with(&format!("{name}_")) =>
            {
                "the name of the application, with which the stream's own starts"
            }
            None => {
                state.application = Some(Application { name, first_row: state.rows.end });
                return Ok(());
            }
        };
        Err(SealError::OptionValue { option: "application".into(), takes })
    }

    /// Adds each of `fields` to the schema, or widens it.
    pub(crate) fn evolve(&mut self, fields: &[Field]) -> Result<(), SealError> {
        let state = &*self.state;
        for Field { name, ty } in fields {
            let text = state.schema.find(name).filter(|&id| state.schema.types()[id] == Type::Text);
            if text.is_some_and(|id| !state.fits(id, *ty)) {
                let (name, from, to) = (name.clone(), Type::Text, *ty);
                return Err(SchemaError::NotWider { name, from, to }.into());
            }
        }
        self.adopt(self.state.schema.evolve(fields)?)
    }

    /// Moves to a schema that extends the stream's.
    pub(crate) fn adopt(&mut self, new: Schema) -> Result<(), SealError> {
        let old = std::mem::replace(&mut self.state.schema, new);
        formulas(self.state)?;
        let Some(root) = self.state.root.clone().filter(|_| old != self.state.schema) else {
            return Ok(());
        };
        root.commitment
            .summary
            .widen(old.types(), self.state.schema.types())
            .ok_or(SealError::DoesNotFit)?;
        let node = self.rewrite(root.address, &old)?;
        self.state.root = Some(Root::new(root.address, node, self.state.schema.types()));
        // A roll-up of a column's old type no longer serves.
        if !self.state.layout.rollups.is_empty()
            && !self.state.schema.types().starts_with(old.types())
        {
            self.state.covered = 0;
        }
        Ok(())
    }
}

/// The stream's computed columns, each with its ID.
pub(crate) fn formulas(
    State { formulas, schema, .. }: &State,
) -> Result<Vec<(usize, Formula)>, SealError> {
    let bind = |(id, sql): &(usize, String)| match Formula::new(
        sql,
        schema,
        *id,
        Some(schema.types()[*id]),
    ) {
        Ok(formula) => Ok((*id, formula)),
        Err(why) => Err(SealError::Formula(schema.list(&[*id]), why)),
    };
    formulas.iter().map(bind).collect()
}

fn column_type(column: &ColumnDefinition, schema: &Schema, id: usize) -> Result<Type, SealError> {
    match &column.formula {
        None => Ok(column.ty.unwrap_or(Type::Text)),
        Some(sql) => Formula::new(sql, schema, id, column.ty)
            .map(|formula| formula.ty())
            .map_err(|why| SealError::Formula(column.name.clone(), why)),
    }
}

/// Gives an option a value or, with none, its default.
fn set(
    option: &str,
    value: Option<&str>,
    schema: &Schema,
    layout: &mut Layout,
    settings: &mut Settings,
) -> Result<(), SealError> {
    let option = option.to_ascii_lowercase();
    let takes = |takes| SealError::OptionValue { option: option.clone(), takes };
    match (option.as_str(), value) {
        ("time", Some(name)) if schema.require(name)? == schema.time() => {}
        ("time", _) => return Err(SealError::Layout("a stream's time column cannot change")),
        ("partitions", _) => {
            return Err(SealError::Layout("the number of a stream's partitions cannot change"));
        }
        ("index", names) => {
            layout.index = column_ids(schema, names.unwrap_or_default().split_terminator(','))?
        }
        ("layout", kind) => {
            let kind = kind.map_or(Ok(LayoutKind::default()), str::parse);
            layout.kind = kind.map_err(SealError::Layout)?
        }
        ("block", rows) => {
            let rows = rows.map_or(Ok(Layout::DEFAULT_BLOCK_ROWS), str::parse);
            layout.block_rows = rows.map_err(|_| takes("a number of rows"))?
        }
        (name, _) if Settings::NAMES.contains(&name) => settings.set(name, value).map_err(takes)?,
        _ => {
            let known = [&SHAPING[..], &Settings::NAMES].concat().join(", ");
            return Err(SealError::NoSuchOption { option, known });
        }
    }
    Ok(())
}

fn column_ids<'a>(
    schema: &Schema,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<usize>, SchemaError> {
    let mut ids = Vec::new();
    for name in names {
        ids.extend(Some(schema.require(name.trim())?).filter(|id| !ids.contains(id)));
    }
    Ok(ids)
}

/// Checks that the layout can be built.
pub(crate) fn check_layout(layout: &Layout) -> Result<(), SealError> {
    let declared =
        layout.rollups.iter().filter(|it| matches!(it.author, Author::Declared(_))).count();
    Err(SealError::Layout(match (layout.kind, layout.index.len()) {
        _ if declared > MAX_DECLARED => "a stream can have at most 16 declared roll-ups",
        (kind, _) if kind != LayoutKind::Auto && declared > 0 => {
            "only the layout auto has roll-ups"
        }
        _ if !Layout::BLOCK_ROWS.contains(&layout.block_rows) => {
            "a block holds from 1 to 65536 rows"
        }
        (LayoutKind::Tm, 2..) => "the layout tm sorts by one column; index one, or use tmkd",
        (LayoutKind::Dmkd, 0 | 2..) => "the layout dmkd needs exactly one indexed column",
        (_, Layout::MAX_COLUMNS..) => "a stream can have at most 15 indexed columns",
        _ => return Ok(()),
    }))
}
