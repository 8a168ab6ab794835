//! What a stream remembers of how its files are read.

use serde::{Deserialize, Serialize};
use sworn_types::schema::same_name;

use crate::printable::{printable, shell_word};

/// The names and values of flags, whether a user gave them or a file settled them.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub struct Memory(pub Vec<(String, String)>);

impl Memory {
    /// With `COLUMN=UNIT`, the currency or the percent sign of a column's amounts.
    pub const UNIT: &str = "unit";
    /// The kind of file for which the decimal mark was settled.
    pub const FORM: &str = "form";
    /// Flags that earlier files were read by and that have since changed, [encoded](Self::encode).
    pub const FORMER: &str = "former";

    /// Reads what [`encode`](Self::encode) wrote. No text is no memory.
    pub fn decode(text: &str) -> Option<Self> {
        if text.is_empty() { Some(Self::default()) } else { serde_json::from_str(text).ok() }
    }

    /// As JSON.
    pub fn encode(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The values that it has for the flag called `name`.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Whether it has the flag called `name`.
    pub fn has(&self, name: &str) -> bool {
        self.values(name).next().is_some()
    }

    /// Adds a value of a flag, unless it has that.
    pub fn add(&mut self, name: &str, value: &str) {
        if !self.values(name).any(|own| own == value) {
            self.0.push((name.to_owned(), value.to_owned()));
        }
    }

    /// Removes every value of a flag.
    pub fn forget(&mut self, name: &str) {
        self.0.retain(|(own, _)| own != name);
    }

    /// Its flags, without what else it holds.
    pub fn each_flag(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(name, _)| ![Self::UNIT, Self::FORM, Self::FORMER].contains(&&**name))
    }

    /// Its flags as they would be typed.
    pub fn flags(&self) -> String {
        let typed = self.each_flag().map(|(name, value)| format!("--{name} {}", shell_word(value)));
        printable(&Vec::from_iter(typed).join(" ")).to_string()
    }

    pub(crate) fn unit(&self, column: &str) -> Option<&str> {
        let mut units = self.values(Self::UNIT).filter_map(|value| value.rsplit_once('='));
        units.find(|(own, _)| same_name(own, column)).map(|(_, unit)| unit)
    }
}
