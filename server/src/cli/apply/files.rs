//! Reads files of definitions, and remembers where each definition came from so that any error can be shown at its line.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::anyhow;
use onbeat_model::{Definitions, InputError};
use serde::de::DeserializeOwned;

use super::lists::List;
use super::overlay::Entries;
use crate::cli::client::InvalidField;
use crate::cli::input;
use crate::cli::yaml::{self, Content, Node, Variables};

#[derive(Default)]
pub struct Files {
    names: Vec<String>,
    /// The sources of each list, such as `jobs`, in the order in which its definitions are sent.
    sources: HashMap<List, Vec<Source>>,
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
    list: List,
    node: Node,
    /// The fields that could not be read, and so were not sent. The server's errors about them would mislead.
    dropped_fields: Vec<Rc<str>>,
}

impl Files {
    /// Reads all the definitions that can be read, and collects the errors in the rest. It fails only if a file yields
    /// no document at all, since the server's opinion of the remainder would then be worth little.
    pub fn read(
        paths: &[PathBuf],
        overlays: &[PathBuf],
        variables: &Variables,
    ) -> anyhow::Result<(Self, Definitions)> {
        let mut files = Self::default();
        let mut lists = HashMap::new();
        let mut documents = Vec::new();
        for path in paths.iter().chain(overlays) {
            documents.push(files.parse(path, variables)?);
        }
        let is_usable = documents.iter().all(|documents| !documents.is_empty());
        for document in documents.iter().flatten() {
            for (list, nodes) in files.lists_in(document) {
                if document.file < paths.len() {
                    let entries = lists.entry(list).or_insert_with(|| Entries::new(list));
                    nodes.iter().for_each(|node| entries.push(node.clone()));
                } else if is_usable {
                    if list == List::SignInRules
                        && let Some(message) = misuse_of_rules(lists.contains_key(&list), nodes)
                    {
                        files.add_error(
                            document.file,
                            document.nearest("sign_in_rules").line,
                            message,
                        );
                        continue;
                    }
                    for node in nodes {
                        let entries = lists.entry(list).or_insert_with(|| Entries::new(list));
                        files.overlay(entries, list, node);
                    }
                }
            }
        }
        let has_rules = lists.contains_key(&List::SignInRules);
        let definitions = Definitions {
            calendars: files.read_list(List::Calendars, &mut lists),
            channels: files.read_list(List::Channels, &mut lists),
            sign_in_rules: has_rules.then(|| files.read_list(List::SignInRules, &mut lists)),
            jobs: files.read_list(List::Jobs, &mut lists),
            groups: files.read_list(List::Groups, &mut lists),
        };
        if !is_usable {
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
            let lacks_url = source.list == List::Channels
                && field == "url"
                && *detail == InputError::Required.to_string();
            let error = if lacks_url || *detail == InputError::SecretNeeded.to_string() {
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
        let source = self.sources.get(&List::named(list)?)?.get(index)?;
        Some((source, field.trim_start_matches('.')))
    }

    /// Returns the file's documents, of which an unusable file has none.
    fn parse(&mut self, path: &Path, variables: &Variables) -> anyhow::Result<Vec<Node>> {
        let file = self.names.len();
        self.names.push(input::display_name(path));
        let parsed = yaml::parse(&input::read(path)?, file, variables);
        if parsed.documents.is_empty() && parsed.errors.is_empty() {
            self.add_error(
                file,
                1,
                "This file is empty. It should have a list of `jobs`.",
            );
        }
        for error in parsed.errors {
            self.add_error(file, error.line, error.message);
        }
        Ok(parsed.documents)
    }

    fn lists_in<'a>(&mut self, document: &'a Node) -> Vec<(List, &'a [Node])> {
        if !matches!(document.content, Content::Map(_)) {
            let message = format!("{} Begin it with the line `jobs:`.", List::EXPECTED);
            self.add_error(document.file, document.line, message);
        }
        let mut lists = Vec::new();
        for (key, node) in document.fields() {
            let message = match (List::named(key), &node.content) {
                (Some(list), Content::List(entries)) => {
                    lists.push((list, &**entries));
                    continue;
                }
                // The file may have been cut short, and a prune would then delete what stood here.
                (Some(_), Content::Null) => format!(
                    "{key}: There is nothing in this list. If that is meant, write `{key}: []`."
                ),
                (Some(_), _) => format!("{key}: This must be a list, with `- ` before each entry."),
                // Such a key only holds anchors.
                (None, _) if key.starts_with("x-") => continue,
                (None, _) => format!("{key}: This is unknown. {}", List::EXPECTED),
            };
            self.add_error(node.file, node.line, message);
        }
        lists
    }

    fn overlay(&mut self, entries: &mut Entries, list: List, patch: &Node) {
        for error in entries.overlay(patch) {
            let source = Source::new(list, patch.clone());
            self.errors
                .insert(source.error(&error.field, &error.detail));
        }
    }

    fn read_list<T: DeserializeOwned>(
        &mut self,
        list: List,
        lists: &mut HashMap<List, Entries>,
    ) -> Vec<T> {
        let nodes = lists
            .remove(&list)
            .into_iter()
            .flat_map(Entries::into_nodes);
        nodes
            .filter_map(|node| self.read_definition(Source::new(list, node)))
            .collect()
    }

    /// A definition is kept without its unreadable fields, so that other definitions can still refer to it.
    fn read_definition<T: DeserializeOwned>(&mut self, mut source: Source) -> Option<T> {
        let outcome = source
            .node
            .deserialize()
            .or_else(|_| self.drop_unreadable_fields::<T>(&mut source).deserialize());
        match outcome {
            Ok(definition) => {
                self.sources.entry(source.list).or_default().push(source);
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
        let map_of = |entries| source.node.with_fields(entries);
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

/// Says what is wrong with an overlay's `sign_in_rules`. Unlike the other lists, this one replaces all that the server has.
fn misuse_of_rules(files_have_rules: bool, patches: &[Node]) -> Option<&'static str> {
    match (files_have_rules, patches.is_empty()) {
        (true, true) => Some(
            "sign_in_rules: An empty list in an overlay removes nothing. Name each rule, with `overlay: remove`.",
        ),
        (false, false) => Some(
            "sign_in_rules: The files have no such list, so these would replace all the server's rules. If that is meant, write `sign_in_rules: []` in the files.",
        ),
        _ => None,
    }
}

impl Source {
    fn new(list: List, node: Node) -> Self {
        Self {
            list,
            node,
            dropped_fields: Vec::new(),
        }
    }

    /// Returns an error at the field's line, in the form `group/name: field: detail`.
    fn error(&self, field: &str, detail: &str) -> FileError {
        let place = self.node.nearest(field);
        let parts = [&self.list.name_of(&self.node), field, detail];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        FileError {
            file: place.file,
            line: place.line,
            message: parts.join(": ").replace('\n', " "),
        }
    }

    fn was_dropped(&self, field: &str) -> bool {
        let top_level = field.split(['.', '[']).next();
        self.dropped_fields.iter().any(|key| top_level == Some(key))
    }
}
