//! Reads files of definitions, and remembers where each definition came from so that any error can be shown at its line.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::anyhow;
use onbeat_model::{Definitions, InputError};
use serde::de::DeserializeOwned;

use crate::cli::client::InvalidField;
use crate::cli::input;
use crate::cli::yaml::{self, Content, Node};

const EXPECTED_LISTS: &str = "A file has the lists `jobs`, `calendars` and `groups`.";

#[derive(Default)]
pub struct Files {
    names: Vec<String>,
    /// The sources of each list, such as `jobs`, in the order in which its definitions are sent.
    sources: HashMap<String, Vec<Source>>,
    errors: BTreeSet<FileError>,
}

/// The order of the fields is the order in which errors are reported.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileError {
    /// An index into [`Files::names`].
    file: usize,
    line: usize,
    message: String,
}

/// The YAML from which one definition was read.
struct Source {
    file: usize,
    node: Node,
    /// The fields that could not be read, and so were not sent. The server's errors about them would mislead.
    dropped_fields: Vec<Rc<str>>,
}

impl Files {
    /// Reads all the definitions that can be read, and collects the errors in the rest. It fails only if a file yields
    /// no document at all, since the server's opinion of the remainder would then be worth little.
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<(Self, Definitions)> {
        let mut files = Self::default();
        let mut definitions = Definitions::default();
        let mut has_unusable_file = false;
        for (file, path) in paths.iter().enumerate() {
            files.names.push(input::display_name(path));
            let parsed = yaml::parse(&input::read(path)?);
            if parsed.documents.is_empty() && parsed.errors.is_empty() {
                files.add_error(
                    file,
                    1,
                    "This file is empty. It should have a list of `jobs`.",
                );
            }
            has_unusable_file |= parsed.documents.is_empty();
            for error in parsed.errors {
                files.add_error(file, error.line, error.message);
            }
            for document in &parsed.documents {
                files.read_document(file, document, &mut definitions);
            }
        }
        if has_unusable_file {
            return Err(files.error_report());
        }
        Ok((files, definitions))
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// Returns the command's error, which has a line for each error in the files.
    pub fn error_report(&self) -> anyhow::Error {
        let line = |error: &FileError| {
            format!(
                "{}:{}: {}\n",
                self.names[error.file], error.line, error.message
            )
        };
        let lines: String = self.errors.iter().map(line).collect();
        anyhow!("{lines}Nothing was changed.")
    }

    /// Adds the server's errors, each at the line that its field came from.
    pub fn add_server_errors(&mut self, errors: &[InvalidField]) {
        for InvalidField {
            field: path,
            detail,
        } in errors
        {
            // The server names the parameter of REST, where the user needs the flag.
            let detail = &detail.replace("give discard_timers", "give --discard-timers");
            let Some((source, field)) = self.source_of(path) else {
                self.add_error(0, 1, format!("{path}: {detail}"));
                continue;
            };
            if source.was_dropped(field) {
                continue;
            }
            let error = if *detail == InputError::SecretNeeded.to_string() {
                source.error(
                    field,
                    &format!("{detail} --secret takes it from the environment."),
                )
            } else {
                source.error(field, detail)
            };
            self.errors.insert(error);
        }
    }

    fn add_error(&mut self, file: usize, line: usize, message: impl Into<String>) {
        self.errors.insert(FileError {
            file,
            line,
            message: message.into(),
        });
    }

    /// Splits a path into the request, such as `jobs[7].schedule.cron`, into its definition's source and the rest.
    fn source_of<'a>(&self, path: &'a str) -> Option<(&Source, &'a str)> {
        let (list, rest) = path.split_once('[')?;
        let (index, field) = rest.split_once(']')?;
        let index: usize = index.parse().ok()?;
        let source = self.sources.get(list)?.get(index)?;
        Some((source, field.trim_start_matches('.')))
    }

    fn read_document(&mut self, file: usize, document: &Node, definitions: &mut Definitions) {
        let Content::Map(entries) = &document.content else {
            let message = format!("{EXPECTED_LISTS} Begin it with the line `jobs:`.");
            self.add_error(file, document.line, message);
            return;
        };
        for (key, node) in entries.iter() {
            match &**key {
                "calendars" => definitions
                    .calendars
                    .extend(self.read_list(file, key, node)),
                "jobs" => definitions.jobs.extend(self.read_list(file, key, node)),
                "groups" => definitions.groups.extend(self.read_list(file, key, node)),
                // Such a key only holds anchors.
                _ if key.starts_with("x-") => {}
                _ => {
                    let message = format!("{key}: This is unknown. {EXPECTED_LISTS}");
                    self.add_error(file, node.line, message);
                }
            }
        }
    }

    fn read_list<T: DeserializeOwned>(&mut self, file: usize, list: &str, node: &Node) -> Vec<T> {
        let message = match &node.content {
            Content::List(items) => {
                let mut definitions = Vec::new();
                for item in items.iter() {
                    definitions.extend(self.read_definition(file, list, item));
                }
                return definitions;
            }
            // The file may have been cut short, and a prune would then delete what stood here.
            Content::Null => format!(
                "{list}: There is nothing in this list. If that is meant, write `{list}: []`."
            ),
            _ => format!("{list}: This must be a list, with `- ` before each entry."),
        };
        self.add_error(file, node.line, message);
        Vec::new()
    }

    /// A definition is kept without its unreadable fields, so that other definitions can still refer to it.
    fn read_definition<T: DeserializeOwned>(
        &mut self,
        file: usize,
        list: &str,
        node: &Node,
    ) -> Option<T> {
        let mut source = Source {
            file,
            node: node.clone(),
            dropped_fields: Vec::new(),
        };
        let outcome = node
            .deserialize()
            .or_else(|_| self.drop_unreadable_fields::<T>(&mut source).deserialize());
        match outcome {
            Ok(definition) => {
                self.sources
                    .entry(list.to_owned())
                    .or_default()
                    .push(source);
                Some(definition)
            }
            Err(error) => {
                self.errors
                    .insert(source.error(&error.field, &error.detail));
                None
            }
        }
    }

    /// Tries each field of a definition by itself, since serde stops at the first error. It records the error of each
    /// field that fails, and returns a node with the other fields.
    fn drop_unreadable_fields<T: DeserializeOwned>(&mut self, source: &mut Source) -> Node {
        let Content::Map(entries) = &source.node.content else {
            return source.node.clone();
        };
        let map_of = |entries: Vec<_>| Node {
            line: source.node.line,
            content: Content::Map(entries.into()),
        };
        let mut readable = Vec::new();
        for (key, value) in entries.iter() {
            let entry = (key.clone(), value.clone());
            match map_of(vec![entry.clone()]).deserialize::<T>() {
                Ok(_) => readable.push(entry),
                Err(error) => {
                    self.errors
                        .insert(source.error(&error.field, &error.detail));
                    source.dropped_fields.push(key.clone());
                }
            }
        }
        map_of(readable)
    }
}

impl Source {
    /// Returns an error at the field's line, in the form `group/name: field: detail`.
    fn error(&self, field: &str, detail: &str) -> FileError {
        let name: Vec<_> = ["group", "name"]
            .into_iter()
            .filter_map(|key| self.node.text_of(key))
            .collect();
        let parts = [&name.join("/"), field, detail];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        FileError {
            file: self.file,
            line: self.node.line_of(field),
            message: parts.join(": ").replace('\n', " "),
        }
    }

    fn was_dropped(&self, field: &str) -> bool {
        let top_level = field.split(['.', '[']).next();
        self.dropped_fields.iter().any(|key| top_level == Some(key))
    }
}
