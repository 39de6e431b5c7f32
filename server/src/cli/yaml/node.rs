//! A YAML document as a tree, in which every scalar is the text that was typed and every node knows its line.

use std::rc::Rc;

/// A node is cheap to clone, so that an alias copies nothing.
#[derive(Clone)]
pub struct Node {
    /// The number of the file that the node is from. An overlay makes a tree of several files' nodes.
    pub file: usize,
    /// The line at which the node begins or, for a value in a map, the line of its key.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Null,
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[(Rc<str>, Node)]>),
}

impl Node {
    /// The entries of a map. Any other node has none.
    pub fn fields(&self) -> &[(Rc<str>, Node)] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Returns a map that stands where this node does.
    pub fn with_fields(&self, fields: Vec<(Rc<str>, Node)>) -> Node {
        Node {
            content: Content::Map(fields.into()),
            ..*self
        }
    }

    /// Returns the scalar under a key, if this node is a map that has one there.
    pub fn text_of(&self, key: &str) -> Option<&str> {
        let (_, value) = self.fields().iter().find(|(other, _)| &**other == key)?;
        match &value.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns a field such as `after[1].job` or, if the field is absent, its nearest ancestor.
    pub fn nearest(&self, field: &str) -> &Node {
        let field = field.trim_start_matches('.');
        let inner = match &self.content {
            Content::List(items) => field.strip_prefix('[').and_then(|rest| {
                let (index, rest) = rest.split_once(']')?;
                Some((items.get(index.parse::<usize>().ok()?)?, rest))
            }),
            Content::Map(entries) => entries.iter().find_map(|(key, node)| {
                let rest = field.strip_prefix(&**key)?;
                (rest.is_empty() || rest.starts_with(['.', '['])).then_some((node, rest))
            }),
            _ => None,
        };
        inner.map_or(self, |(node, rest)| node.nearest(rest))
    }
}
