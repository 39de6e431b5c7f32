//! Builds nodes from the events of the YAML parser. It resolves aliases, merge keys and variables, and limits what they
//! expand to.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, Tag};

use super::node::{Content, Node};
use super::variables::{FILL_TAG, Variables, WHOLE_TAG};
use crate::rest::definitions::MAX_DEFINITIONS;

const MAX_DEPTH: usize = 32;
/// A scalar counts as its length plus this many bytes, so that aliases of empty scalars reach the size limit too.
const SCALAR_OVERHEAD: usize = 8;

#[derive(Debug, PartialEq)]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl ParseError {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }

    fn too_deep(line: usize) -> Self {
        Self::new(
            line,
            format!("This is nested more than {MAX_DEPTH} levels deep."),
        )
    }
}

pub struct Parsed {
    /// The documents that are not empty. There are none after an error that stops parsing, or one about a variable.
    pub documents: Vec<Node>,
    pub errors: Vec<ParseError>,
}

/// A node, with the size and the height that it would have if its aliases were written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    size: usize,
    height: usize,
    /// Whether this is a scalar that variables were filled into.
    is_filled: bool,
}

struct Builder<'a, E> {
    text: &'a str,
    file: usize,
    variables: &'a Variables,
    /// Without a variable's value, whatever else is said about the documents could mislead.
    has_variable_error: bool,
    events: E,
    anchors: HashMap<usize, Measured>,
    /// The total size of the nodes that aliases have stood for so far.
    aliased_size: usize,
    /// The errors after which parsing can go on. Any other error is returned.
    errors: Vec<ParseError>,
}

/// `file` is the number that the nodes get as their [`Node::file`].
pub fn parse(text: &str, file: usize, variables: &Variables) -> Parsed {
    let mut builder = Builder {
        text,
        file,
        variables,
        has_variable_error: false,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        aliased_size: 0,
        errors: Vec::new(),
    };
    match builder.children(0) {
        Ok(_) if builder.has_variable_error => Parsed {
            documents: Vec::new(),
            errors: builder.errors,
        },
        Ok(documents) => Parsed {
            documents: documents
                .into_iter()
                .map(|document| document.node)
                .filter(|node| !matches!(node.content, Content::Null))
                .collect(),
            errors: builder.errors,
        },
        Err(error) => Parsed {
            documents: Vec::new(),
            errors: vec![error],
        },
    }
}

impl<'a, E: Iterator<Item = Result<(Event<'a>, Span), ScanError>>> Builder<'a, E> {
    /// Reads nodes up to the end of the current list or map or, at depth 0, up to the end of the text.
    fn children(&mut self, depth: usize) -> Result<Vec<Measured>, ParseError> {
        let mut children = Vec::new();
        while let Some(event) = self.events.next() {
            let (event, span) = event.map_err(|error| syntax_error(self.text, &error))?;
            let line = span.start.line();
            let own_tag = event.tag().filter(|tag| !tag.is_yaml_core_schema());
            let own_tag = own_tag.map(Tag::original);
            let filled = self.fill_in(line, &event, own_tag.as_deref());
            let child = match &event {
                Event::Scalar {
                    value, style, tag, ..
                } => {
                    let content = match &filled {
                        Some(text) => Content::Text(text.as_str().into()),
                        None => scalar(value, *style, tag.as_deref()),
                    };
                    Measured {
                        node: self.node(line, content),
                        size: filled.as_deref().unwrap_or(value).len() + SCALAR_OVERHEAD,
                        height: 0,
                        is_filled: filled.is_some(),
                    }
                }
                Event::Alias { anchor_id, .. } => self.alias(line, *anchor_id)?,
                Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                    self.collection(line, &event, depth)?
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ => continue,
            };
            // Aliases can make a node taller than the text is nested.
            if child.height > MAX_DEPTH {
                return Err(ParseError::too_deep(line));
            }
            if let Some(anchor) = event.anchor_id() {
                self.anchors.insert(anchor, child.clone());
            }
            children.push(child);
        }
        Ok(children)
    }

    /// Returns the text of a scalar whose tag asks for variables. Any other tag that is not YAML's own is an error.
    fn fill_in(&mut self, line: usize, event: &Event, tag: Option<&str>) -> Option<String> {
        let variables = self.variables;
        let outcome = match (event, tag) {
            (Event::Scalar { value, .. }, Some(WHOLE_TAG)) => {
                let value = variables.value(value).map_err(|error| vec![error]);
                value.map(|value| Some(value.to_owned()))
            }
            (Event::Scalar { value, .. }, Some(FILL_TAG)) => variables.fill(value).map(Some),
            (Event::Scalar { value, .. }, None) => {
                let checked = variables.check_untagged(value);
                checked.map(|()| None).map_err(|error| vec![error])
            }
            (_, Some(tag @ (WHOLE_TAG | FILL_TAG))) => Err(vec![format!(
                "{tag} goes before one value, not before a list or a map."
            )]),
            (_, Some(tag)) => {
                let message = format!("YAML takes {tag} for a tag. Put the value in quotes.");
                self.errors.push(ParseError::new(line, message));
                Ok(None)
            }
            (_, None) => Ok(None),
        };
        outcome.unwrap_or_else(|messages| {
            self.has_variable_error = true;
            let errors = messages
                .into_iter()
                .map(|message| ParseError::new(line, message));
            self.errors.extend(errors);
            None
        })
    }

    fn node(&self, line: usize, content: Content) -> Node {
        Node {
            file: self.file,
            line,
            content,
        }
    }

    /// Reads the list or map that the event `start` opens.
    fn collection(
        &mut self,
        line: usize,
        start: &Event,
        depth: usize,
    ) -> Result<Measured, ParseError> {
        if depth == MAX_DEPTH {
            return Err(ParseError::too_deep(line));
        }
        let children = self.children(depth + 1)?;
        let size = 1 + children.iter().map(|child| child.size).sum::<usize>();
        let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
        let is_map = matches!(start, Event::MappingStart { .. });
        if is_map && let Some(key) = children.iter().step_by(2).find(|key| key.is_filled) {
            return Err(ParseError::new(
                key.node.line,
                "A variable cannot be a key.",
            ));
        }
        let nodes = children.into_iter().map(|child| child.node);
        let content = match start {
            Event::SequenceStart { .. } => Content::List(nodes.collect()),
            _ => self.map(nodes)?,
        };
        Ok(Measured {
            node: self.node(line, content),
            size,
            height,
            is_filled: false,
        })
    }

    fn alias(&mut self, line: usize, anchor: usize) -> Result<Measured, ParseError> {
        // The parser has refused unknown anchors already, so this one belongs to a node that has not ended.
        let Some(mut target) = self.anchors.get(&anchor).cloned() else {
            return Err(ParseError::new(
                line,
                "This alias is within its own anchor.",
            ));
        };
        self.aliased_size += target.size;
        if self.aliased_size > MAX_DEFINITIONS {
            let limit = MAX_DEFINITIONS >> 20;
            let message = format!("The aliases up to here stand for more than {limit} MB.");
            return Err(ParseError::new(line, message));
        }
        target.node.line = line;
        Ok(target)
    }

    /// `nodes` are keys and values in turn. A map's own keys win over merged ones, and earlier merges over later.
    fn map(&mut self, mut nodes: impl Iterator<Item = Node>) -> Result<Content, ParseError> {
        let mut entries = Vec::new();
        let mut merges = Vec::new();
        let mut key_lines = HashMap::new();
        while let Some(Node { line, content, .. }) = nodes.next()
            && let Some(value) = nodes.next()
        {
            let Content::Text(key) = content else {
                let message = "A key must be a text. A value that begins with { or [ needs quotes.";
                return Err(ParseError::new(line, message));
            };
            let earlier_line = key_lines.insert(key.clone(), line);
            if let Some(earlier_line) = earlier_line {
                let message = format!("{key}: This is given twice; see line {earlier_line}.");
                self.errors.push(ParseError::new(line, message));
            } else if &*key != "<<" {
                entries.push((key, Node { line, ..value }));
            } else if let Content::List(maps) = &value.content {
                merges.extend(maps.iter().cloned());
            } else {
                merges.push(value);
            }
        }

        let mut keys: HashSet<Rc<str>> = key_lines.into_keys().collect();
        for Node { line, content, .. } in merges {
            let Content::Map(merged) = content else {
                return Err(ParseError::new(line, "Only maps can be merged with <<."));
            };
            for (key, value) in merged.iter() {
                let is_new = keys.insert(key.clone());
                if is_new {
                    entries.push((key.clone(), value.clone()));
                }
            }
        }
        Ok(Content::Map(entries.into()))
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Content {
    let is_null =
        style.is_plain() && tag.is_none() && matches!(text, "" | "~" | "null" | "Null" | "NULL");
    if is_null {
        Content::Null
    } else {
        Content::Text(text.into())
    }
}

/// Words the parser's error, and adds advice if the line shows one of the common mistakes.
fn syntax_error(text: &str, error: &ScanError) -> ParseError {
    let line = error.marker().line().max(1);
    let source = text.lines().nth(line - 1).unwrap_or_default();
    let value = source
        .split_once(": ")
        .map_or("", |(_, value)| value.trim());
    // The parser notices a key that lacks its colon only on the next line.
    let mut last_two_lines = text.lines().take(line).skip(line.saturating_sub(2));
    let advice = if text.starts_with("```") {
        " Remove the ``` fence around it."
    } else if source.trim_start_matches(' ').starts_with('\t') {
        " Indent with spaces, not with tabs."
    } else if value.starts_with(['*', '@', '%', '`']) || value.contains(": ") {
        " Put the value in quotes, as in cron: \"*/5 * * * *\"."
    } else if last_two_lines.any(|line| line.contains(['：', '\u{a0}', '\u{3000}'])) {
        " This line or the one before has a full-width colon or a space that is not a plain one."
    } else {
        ""
    };
    ParseError::new(
        line,
        format!("This is not valid YAML: {}.{advice}", error.kind()),
    )
}
