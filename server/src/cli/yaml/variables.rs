//! Fills variables into the scalars that ask for them with a tag.
//!
//! Only a tag asks, because scripts and parameters are full of `${…}` and `$NAME` that must stay as they are. A value
//! is filled in after parsing and is not read again, so it can add neither structure nor further variables.

use std::cell::Cell;
use std::collections::HashMap;

use crate::rest::definitions::MAX_DEFINITIONS;

/// The scalar is the name of a variable.
pub(super) const WHOLE_TAG: &str = "!var";
/// The scalar is a text with references in it.
pub(super) const FILL_TAG: &str = "!fill";
const REFERENCE_START: &str = "${var.";

/// Names match in any letter case.
#[derive(Default)]
pub struct Variables {
    by_name: HashMap<String, Variable>,
    /// The bytes that have been filled in so far, in all files.
    filled_bytes: Cell<usize>,
}

struct Variable {
    value: String,
    is_used: Cell<bool>,
}

impl Variables {
    /// Sets a variable, in place of any earlier value.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let variable = Variable {
            value: value.to_owned(),
            is_used: Cell::new(false),
        };
        self.by_name.insert(key(name)?, variable);
        Ok(())
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.find(name).is_some_and(|found| found.is_used.get())
    }

    /// The value for a scalar with [`WHOLE_TAG`].
    pub(super) fn value(&self, name: &str) -> Result<&str, String> {
        let name = name.trim();
        let variable = self.by_name.get(&key(name)?).ok_or_else(|| {
            format!("The variable {name} is not set. Give it with --var, --var-file or --var-env.")
        })?;
        variable.is_used.set(true);
        let filled = self.filled_bytes.get().saturating_add(variable.value.len());
        self.filled_bytes.set(filled);
        if filled > MAX_DEFINITIONS {
            let limit = MAX_DEFINITIONS >> 20;
            return Err(format!(
                "The variables up to here stand for more than {limit} MB."
            ));
        }
        Ok(&variable.value)
    }

    /// The text for a scalar with [`FILL_TAG`], or the error of each reference that cannot be filled.
    pub(super) fn fill(&self, mut text: &str) -> Result<String, Vec<String>> {
        let mut filled = String::new();
        let mut errors = Vec::new();
        while let Some((before, rest)) = text.split_once(REFERENCE_START) {
            text = rest;
            if let Some(before) = before.strip_suffix('$') {
                filled.extend([before, REFERENCE_START]);
                continue;
            }
            let Some((name, rest)) = rest.split_once('}') else {
                errors.push(format!("A {REFERENCE_START} lacks its closing brace."));
                break;
            };
            text = rest;
            match self.value(name) {
                Ok(value) => filled.extend([before, value]),
                Err(error) => errors.push(error),
            }
        }
        if errors.is_empty() {
            Ok(filled + text)
        } else {
            Err(errors)
        }
    }

    /// A scalar without a tag that refers to a variable which is set has almost certainly lost its tag.
    pub(super) fn check_untagged(&self, text: &str) -> Result<(), String> {
        if self.by_name.is_empty() {
            return Ok(());
        }
        let references = text.split(REFERENCE_START).skip(1);
        let mut names = references.filter_map(|rest| Some(rest.split_once('}')?.0));
        match names.find(|name| self.find(name).is_some()) {
            Some(name) => Err(format!(
                "{REFERENCE_START}{name}}} is filled in only if {FILL_TAG} stands before the value."
            )),
            None => Ok(()),
        }
    }

    fn find(&self, name: &str) -> Option<&Variable> {
        self.by_name.get(&key(name).ok()?)
    }
}

/// The error does not repeat the name, which may be a value in the wrong place.
fn key(name: &str) -> Result<String, String> {
    let name = name.trim();
    let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err("A variable's name has only letters, digits, _ and -.".to_owned());
    }
    Ok(name.to_lowercase())
}
