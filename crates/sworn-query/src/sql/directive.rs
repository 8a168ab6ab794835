//! The statements that `sworn sql` runs.

use sqlparser::ast::Spanned;
use sqlparser::tokenizer::Token;
use sworn_types::{Field, Type, UnknownType};

use super::clauses::{Clauses, bytes_of, is_keyword, tokenize};
use super::error::Problem;
use super::governing::{ConsentChange, Grant};
use super::{SqlError, with_stack_for};

/// The words that open a statement which makes a change.
pub(super) const VERBS: [&str; 7] =
    ["create", "alter", "drop", "grant", "revoke", "delete", "erase"];

/// Names in lower case, each with its value.
pub type Options = Vec<(String, String)>;

/// An option with its new value or, with none, its default.
type Setting = (String, Option<String>);

/// A statement that makes a change, or tells the owner of policy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants and their fields are the words of the statements")]
pub enum Directive {
    CreateStream { name: String, if_absent: bool, columns: Vec<ColumnDefinition>, options: Options },
    AlterStream { name: String, alterations: Vec<Alteration> },
    DropStream { name: String, if_present: bool },
    CreateView { name: String, options: Options, sql: String },
    DropView { name: String, if_present: bool },
    CreateRollup { name: String, stream: String, sql: String, if_absent: bool },
    DropRollup { name: String, if_present: bool },
    ShowRollups,
    CreateUser { name: String, is_superuser: bool, options: Options },
    AlterUser { name: String, options: Vec<Setting> },
    DropUser { name: String, if_present: bool },
    Grant(Grant),
    Consent { stream: String, change: ConsentChange },
    Delete { stream: String, condition: String },
    EraseSubject { subject: String, stream: Option<String>, is_exact: bool },
    ShowSubject { subject: String, stream: Option<String>, is_exact: bool },
    ShowPolicy,
}

/// A new column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDefinition {
    /// Its name.
    pub name: String,
    /// Only a computed column can do without one.
    pub ty: Option<Type>,
    /// The expression that computes it.
    pub formula: Option<String>,
}

/// One action of `ALTER STREAM`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Alteration {
    /// Adds a column.
    Add(ColumnDefinition),
    /// Adds a column, unless there is one of that name.
    AddIfAbsent(ColumnDefinition),
    /// Gives a column a wider type.
    Widen(Field),
    /// Gives an option a value or, with none, its default.
    Set(String, Option<String>),
    /// Declares a roll-up with this name and query or, with no query, drops it.
    Rollup(String, Option<String>),
}

impl Directive {
    /// Whether `sql` begins as a directive does, and not as a question.
    pub fn opens(sql: &str) -> bool {
        let tokens = tokenize(sql).unwrap_or_default().into_iter().map(|token| token.token);
        let mut words = tokens.filter(|token| !matches!(token, Token::Whitespace(_)));
        let [first, second] = [(); 2].map(|()| words.next().unwrap_or(Token::EOF));
        VERBS.iter().any(|verb| is_keyword(&first, verb))
            || is_keyword(&first, "show")
                && !["streams", "rollups"].iter().any(|noun| is_keyword(&second, noun))
    }

    /// Reads statements that have semicolons between them. Each comes with its own text.
    pub fn parse_all(sql: &str) -> Result<Vec<(Self, &str)>, SqlError> {
        let next = |clauses: &mut Clauses| {
            let (directive, span) = clauses.located(|clauses| clauses.directive(sql))?;
            Ok::<_, Problem>((directive, &sql[bytes_of(span, sql)]))
        };
        let script = |clauses: &mut Clauses| {
            let mut directives = vec![next(clauses)?];
            while clauses.parser.consume_token(&Token::SemiColon) {
                if !clauses.is_at_end() && clauses.parser.peek_token_ref().token != Token::SemiColon
                {
                    directives.push(next(clauses)?);
                }
            }
            Ok(directives)
        };
        with_stack_for(sql, || Clauses::whole(tokenize(sql)?, script))
    }
}

impl Clauses {
    fn directive(&mut self, sql: &str) -> Result<Directive, Problem> {
        let verb = VERBS.into_iter().find(|verb| self.take(verb));
        let is_shown = verb.is_none() && self.take("show");
        let noun = ["stream", "view", "user", "subject", "policy", "rollup", "rollups"]
            .into_iter()
            .find(|noun| self.take(noun));
        Ok(match (verb.or(is_shown.then_some("show")), noun) {
            (Some("create"), Some("stream")) => Directive::CreateStream {
                if_absent: self.has(&["if", "not", "exists"])?,
                name: self.name()?.value,
                columns: self.enclosed(|this| this.list(Self::column))?,
                options: self.clause(&["with"], Self::options)?.unwrap_or_default(),
            },
            (Some("alter"), Some("stream")) => Directive::AlterStream {
                name: self.name()?.value,
                alterations: self.list(Self::alterations)?.concat(),
            },
            (Some("drop"), Some("stream")) => Directive::DropStream {
                if_present: self.has(&["if", "exists"])?,
                name: self.name()?.value,
            },
            (Some("create"), Some("view")) => Directive::CreateView {
                name: self.name()?.value,
                options: self.clause(&["with"], Self::options)?.unwrap_or_default(),
                sql: {
                    self.expect("as")?;
                    sql[bytes_of(self.located(|this| this.view_query(sql))?.1, sql)].to_owned()
                },
            },
            (Some("drop"), Some("view")) => Directive::DropView {
                if_present: self.has(&["if", "exists"])?,
                name: self.name()?.value,
            },
            (Some("create"), Some("rollup")) => {
                let if_absent = self.has(&["if", "not", "exists"])?;
                let name = self.name()?.value;
                self.expect("as")?;
                let (query, span) = self.located(|this| this.rollup_query(sql))?;
                let (stream, sql) =
                    (query.streams()[0].to_owned(), sql[bytes_of(span, sql)].to_owned());
                Directive::CreateRollup { name, stream, sql, if_absent }
            }
            (Some("drop"), Some("rollup")) => Directive::DropRollup {
                if_present: self.has(&["if", "exists"])?,
                name: self.name()?.value,
            },
            (Some("show"), Some("rollups")) => Directive::ShowRollups,
            (Some("create"), Some("user")) => {
                let (name, has_with) = (self.name()?.value, self.take("with"));
                let is_superuser = self.take("superuser");
                let options = if has_with && !is_superuser { self.options()? } else { Vec::new() };
                Directive::CreateUser { name, is_superuser, options }
            }
            (Some("alter"), Some("user")) => Directive::AlterUser {
                name: self.name()?.value,
                options: self.settings()?.ok_or_else(|| self.unexpected("SET or RESET"))?,
            },
            (Some("drop"), Some("user")) => Directive::DropUser {
                if_present: self.has(&["if", "exists"])?,
                name: self.name()?.value,
            },
            (Some(verb @ ("grant" | "revoke")), None) => self.grant(verb == "grant")?,
            (Some("delete"), None) => {
                self.expect("from")?;
                let stream = self.name()?.value;
                self.expect("where")?;
                Directive::Delete {
                    stream,
                    condition: sql[bytes_of(self.located(Self::expr)?.1, sql)].to_owned(),
                }
            }
            (Some(verb @ ("erase" | "show")), Some("subject")) => {
                let (subject, stream) =
                    (self.literal()?, self.is_at("on").then(|| self.object()).transpose()?);
                let is_exact = self.take("exactly");
                if verb == "erase" {
                    Directive::EraseSubject { subject, stream, is_exact }
                } else {
                    Directive::ShowSubject { subject, stream, is_exact }
                }
            }
            (Some("show"), Some("policy")) => Directive::ShowPolicy,
            (Some("alter"), Some("view")) => {
                return Err(self.problem(
                    "a view cannot change under its readers; DROP it and CREATE it again",
                ));
            }
            (Some("erase"), _) => return Err(self.unexpected("SUBJECT")),
            _ if is_shown
                || verb.is_none()
                    && (self.is_at_query() || self.is_at("explain") || self.is_at("describe")) =>
            {
                return Err(self.problem("this asks for an answer, so give it to `sworn query`"));
            }
            (Some(_), _) => return Err(self.unexpected("STREAM, VIEW, ROLLUP or USER")),
            (None, _) => {
                return Err(
                    self.unexpected("CREATE, ALTER, DROP, GRANT, REVOKE, DELETE, ERASE or SHOW")
                );
            }
        })
    }

    /// `SET (…)` or `RESET (…)`, if one is next.
    fn settings(&mut self) -> Result<Option<Vec<Setting>>, Problem> {
        let unset = |this: &mut Self| Ok((this.name()?.value.to_ascii_lowercase(), None));
        match self.clause(&["set"], Self::options)? {
            Some(options) => {
                Ok(Some(options.into_iter().map(|(name, value)| (name, Some(value))).collect()))
            }
            None => self.clause(&["reset"], |this| this.enclosed(|this| this.list(unset))),
        }
    }

    fn alterations(&mut self) -> Result<Vec<Alteration>, Problem> {
        if self.take("add") {
            self.take("column");
            let add = if self.has(&["if", "not", "exists"])? {
                Alteration::AddIfAbsent
            } else {
                Alteration::Add
            };
            Ok(vec![add(self.column()?)])
        } else if self.take("alter") {
            self.take("column");
            let name = self.name()?.value;
            self.has(&["set", "data"])?;
            self.expect("type")?;
            Ok(vec![Alteration::Widen(Field::new(name, self.ty()?))])
        } else if let Some(settings) = self.settings()? {
            Ok(settings.into_iter().map(|(name, value)| Alteration::Set(name, value)).collect())
        } else {
            Err(self.unexpected("ADD COLUMN, ALTER COLUMN, SET or RESET"))
        }
    }

    fn column(&mut self) -> Result<ColumnDefinition, Problem> {
        let name = self.name()?.value;
        let ty = (!self.is_at("as") && !self.is_at("generated")).then(|| self.ty()).transpose()?;
        if ["not", "primary", "unique", "default", "check"].iter().any(|word| self.is_at(word)) {
            return Err(
                self.problem("columns take no constraints or defaults, and can all be null")
            );
        }
        self.has(&["generated", "always"])?;
        let formula = self.clause(&["as"], Self::expr)?;
        let formula = match formula {
            None if ty.is_none() => return Err(self.unexpected("AS")),
            None => None,
            // The text that is stored must mean what was written.
            Some(ast)
                if Self::whole(tokenize(&ast.to_string())?, Self::expr)
                    .is_ok_and(|again| again == ast) =>
            {
                self.take("stored");
                Some(ast.to_string())
            }
            Some(ast) => return Err(Problem::new(ast.span(), "this expression cannot be stored")),
        };
        Ok(ColumnDefinition { name, ty, formula })
    }

    fn ty(&mut self) -> Result<Type, Problem> {
        let span = self.parser.peek_token_ref().span;
        let name = self.parser.parse_data_type()?.to_string().to_ascii_lowercase();
        name.parse().map_err(|why: UnknownType| Problem::new(span, why.to_string()))
    }
}
