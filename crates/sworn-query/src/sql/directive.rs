//! The statements that change streams, users and grants.

use sqlparser::ast::Spanned;
use sqlparser::tokenizer::Token;

use super::clauses::{Clauses, tokenize};
use super::error::Problem;
use super::{SqlError, with_stack_for};
use crate::schema::Field;
use crate::types::{Type, UnknownType};

/// A statement that makes a change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants and their fields are the words of the statements")]
pub enum Directive {
    CreateStream {
        name: String,
        if_absent: bool,
        columns: Vec<ColumnDefinition>,
        options: Vec<(String, String)>,
    },
    AlterStream {
        name: String,
        alterations: Vec<Alteration>,
    },
    DropStream {
        name: String,
        if_present: bool,
    },
    CreateUser {
        name: String,
        is_superuser: bool,
    },
    DropUser {
        name: String,
        if_present: bool,
    },
    /// `GRANT`, or `REVOKE`.
    Grant {
        is_granted: bool,
        privilege: Privilege,
        stream: String,
    },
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
    /// Gives a column a wider type.
    Widen(Field),
    /// Gives an option a value or, with none, its default.
    Set(String, Option<String>),
}

/// What a grant allows, and to whom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// Anyone may read.
    PublicSelect,
    /// This user may add rows.
    Insert(String),
}

impl Directive {
    /// Reads statements that have semicolons between them.
    pub fn parse_all(sql: &str) -> Result<Vec<Self>, SqlError> {
        let script = |clauses: &mut Clauses| {
            let mut directives = vec![clauses.directive()?];
            while clauses.parser.consume_token(&Token::SemiColon) {
                if !clauses.is_at_end() && clauses.parser.peek_token_ref().token != Token::SemiColon
                {
                    directives.push(clauses.directive()?);
                }
            }
            Ok(directives)
        };
        with_stack_for(sql, || Clauses::whole(tokenize(sql)?, script))
    }
}

impl Clauses {
    fn directive(&mut self) -> Result<Directive, Problem> {
        let verbs = ["create", "alter", "drop", "grant", "revoke"];
        match verbs.into_iter().find(|verb| self.take(verb)) {
            Some("create") if self.take("user") => {
                let name = self.name()?.value;
                let is_superuser =
                    self.clause(&["with"], |this| this.expect("superuser"))?.is_some()
                        || self.take("superuser");
                Ok(Directive::CreateUser { name, is_superuser })
            }
            Some("drop") if self.take("user") => Ok(Directive::DropUser {
                if_present: self.has(&["if", "exists"])?,
                name: self.name()?.value,
            }),
            Some(verb @ ("grant" | "revoke")) => self.grant(verb == "grant"),
            Some(_) if !self.take("stream") => Err(self.unexpected("STREAM or USER")),
            Some("create") => Ok(Directive::CreateStream {
                if_absent: self.has(&["if", "not", "exists"])?,
                name: self.name()?.value,
                columns: self.enclosed(|this| this.list(Self::column))?,
                options: self.clause(&["with"], Self::options)?.unwrap_or_default(),
            }),
            Some("alter") => Ok(Directive::AlterStream {
                name: self.name()?.value,
                alterations: self.list(Self::alterations)?.concat(),
            }),
            Some(_) => Ok(Directive::DropStream {
                if_present: self.has(&["if", "exists"])?,
                name: self.name()?.value,
            }),
            None if ["select", "explain", "describe", "show"]
                .iter()
                .any(|word| self.is_at(word)) =>
            {
                Err(self.problem("this asks for an answer, so give it to `sworn query`"))
            }
            None => Err(self.unexpected("CREATE, ALTER, DROP, GRANT or REVOKE")),
        }
    }

    fn grant(&mut self, is_granted: bool) -> Result<Directive, Problem> {
        let is_insert = self.take("insert");
        if !is_insert && !self.take("select") {
            return Err(self.unexpected("INSERT or SELECT"));
        }
        self.expect("on")?;
        self.take("stream");
        let stream = self.name()?.value;
        self.expect(if is_granted { "to" } else { "from" })?;
        let privilege = match (is_insert, self.is_at("public")) {
            (true, false) => Privilege::Insert(self.name()?.value),
            (false, true) => self.name().map(|_| Privilege::PublicSelect)?,
            (true, true) => return Err(self.problem("adding rows takes a token, so name a user")),
            (false, false) => return Err(self.problem("SELECT can be granted only to PUBLIC")),
        };
        Ok(Directive::Grant { is_granted, privilege, stream })
    }

    fn alterations(&mut self) -> Result<Vec<Alteration>, Problem> {
        if self.take("add") {
            self.take("column");
            Ok(vec![Alteration::Add(self.column()?)])
        } else if self.take("alter") {
            self.take("column");
            let name = self.name()?.value;
            self.has(&["set", "data"])?;
            self.expect("type")?;
            Ok(vec![Alteration::Widen(Field::new(name, self.ty()?))])
        } else if self.take("set") {
            Ok(self
                .options()?
                .into_iter()
                .map(|(name, value)| Alteration::Set(name, Some(value)))
                .collect())
        } else if self.take("reset") {
            self.enclosed(|this| this.list(|this| Ok(Alteration::Set(this.name()?.value, None))))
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

    fn options(&mut self) -> Result<Vec<(String, String)>, Problem> {
        let option = |this: &mut Self| {
            let name = this.name()?.value;
            this.parser.expect_token(&Token::Eq)?;
            this.take("interval");
            let value = match &this.parser.peek_token_ref().token {
                Token::SingleQuotedString(text) | Token::Number(text, _) => text.clone(),
                Token::Word(word) => word.value.clone(),
                _ => return Err(this.unexpected("a value in quotes")),
            };
            this.parser.advance_token();
            Ok((name, value))
        };
        self.enclosed(|this| this.list(option))
    }

    /// Reads these words, if the first of them is next.
    fn has(&mut self, words: &[&str]) -> Result<bool, Problem> {
        Ok(self.clause(words, |_| Ok(()))?.is_some())
    }
}
