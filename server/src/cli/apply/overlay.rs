//! Lays the entries of an overlay over those of the files, before any is read as a definition.
//!
//! Maps are merged and `null` removes a field, as in a JSON merge patch. Unlike there, whatever matches nothing is an
//! error, since a typo would otherwise leave the test's settings in production.

use std::collections::HashMap;
use std::rc::Rc;

use super::lists::List;
use crate::cli::yaml::{Content, Node};

/// The field of an overlay's entry that says `add` or `remove`.
const ACTION: &str = "overlay";
/// In this map `null` keeps a stored value and cannot also mean a removal, so the map is replaced as a whole.
const SECRET_HEADERS: &str = "secret_headers";
/// How alike a name must be to a mistyped one, from 0 to 1, to be suggested.
const MIN_SIMILARITY: f64 = 0.7;
/// A suggestion compares a name with all others, so an overlay for the wrong files gets only a few.
const MAX_SUGGESTIONS: usize = 20;

type Fields = Vec<(Rc<str>, Node)>;

/// What is wrong with a field of an overlay's entry. An empty `field` is the entry itself.
pub struct OverlayError {
    pub field: String,
    pub detail: String,
}

/// The entries of one list, from all files.
pub struct Entries {
    list: List,
    /// An entry that an overlay has removed leaves a gap.
    nodes: Vec<Option<Node>>,
    /// A name that the files define twice has two positions, and the server reports it.
    positions: HashMap<String, Vec<usize>>,
    unmatched: usize,
}

impl Entries {
    pub fn new(list: List) -> Self {
        Self {
            list,
            nodes: Vec::new(),
            positions: HashMap::new(),
            unmatched: 0,
        }
    }

    pub fn push(&mut self, entry: Node) {
        if let Some(key) = self.list.key_of(&entry) {
            let positions = self.positions.entry(key).or_default();
            positions.push(self.nodes.len());
        }
        self.nodes.push(Some(entry));
    }

    pub fn into_nodes(self) -> impl Iterator<Item = Node> {
        self.nodes.into_iter().flatten()
    }

    /// Changes, adds or removes the entry that `patch` names.
    pub fn overlay(&mut self, patch: &Node) -> Vec<OverlayError> {
        let name_fields = self.list.name_fields();
        let Some(key) = self.list.key_of(patch) else {
            let fields = name_fields.join("` and `");
            return error("", format!("An overlay's entry needs its `{fields}`."));
        };
        let has_action = patch.fields().iter().any(|(field, _)| &**field == ACTION);
        let action = has_action.then(|| patch.text_of(ACTION).unwrap_or_default());
        let action = action.map(|action| action.trim().to_lowercase());
        let changes = without(patch.fields(), &[name_fields, &[ACTION]].concat());

        let mut errors = Vec::new();
        match (action.as_deref(), self.positions.get(&key)) {
            (Some("add"), None) => self.push(patch.with_fields(without(patch.fields(), &[ACTION]))),
            (Some("add"), Some(_)) => {
                let detail = "The files have this already. To change it, leave this line out.";
                return error(ACTION, detail);
            }
            (None | Some("remove"), None) => return error("", self.describe_unmatched(&key)),
            (Some("remove"), Some(_)) if !changes.is_empty() => {
                return error(ACTION, "An entry that is removed has only its name.");
            }
            (Some("remove"), Some(_)) => {
                for position in self.positions.remove(&key).unwrap_or_default() {
                    self.nodes[position] = None;
                }
            }
            (None, Some(positions)) => {
                for position in positions {
                    if let Some(entry) = &mut self.nodes[*position] {
                        *entry = merge(entry, &changes, "", &mut errors);
                    }
                }
            }
            (Some(_), _) => return error(ACTION, "This must be add or remove."),
        }
        errors
    }

    fn describe_unmatched(&mut self, key: &str) -> String {
        self.unmatched += 1;
        let known = self.positions.keys();
        let nearest = known
            .take_while(|_| self.unmatched <= MAX_SUGGESTIONS)
            .map(|other| (strsim::normalized_damerau_levenshtein(key, other), other))
            .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
            .max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(one.1)));
        let advice = match nearest {
            Some((_, nearest)) => format!("Did you mean {nearest}?"),
            None => format!("A new one needs `{ACTION}: add`."),
        };
        format!("This matches nothing in the files. {advice}")
    }
}

/// `prefix` is the path of `base` within its entry, with a final dot.
fn merge(
    base: &Node,
    changes: &[(Rc<str>, Node)],
    prefix: &str,
    errors: &mut Vec<OverlayError>,
) -> Node {
    let mut fields = base.fields().to_vec();
    for (key, change) in changes {
        let position = fields.iter().position(|(other, _)| other == key);
        let field = format!("{prefix}{key}");
        match (position, &change.content) {
            (None, Content::Null) => errors.push(OverlayError {
                field,
                detail: "The files do not give this, so there is nothing to remove.".to_owned(),
            }),
            (None, _) => fields.push((key.clone(), change.clone())),
            (Some(position), Content::Null) => _ = fields.remove(position),
            (Some(position), content) => {
                let (_, value) = &mut fields[position];
                *value = match (&value.content, content) {
                    (Content::Map(_), Content::Map(inner)) if &**key != SECRET_HEADERS => {
                        merge(value, inner, &format!("{field}."), errors)
                    }
                    _ => change.clone(),
                };
            }
        }
    }
    base.with_fields(fields)
}

fn without(fields: &[(Rc<str>, Node)], keys: &[&str]) -> Fields {
    let kept = fields.iter().filter(|(key, _)| !keys.contains(&&**key));
    kept.cloned().collect()
}

fn error(field: &str, detail: impl Into<String>) -> Vec<OverlayError> {
    vec![OverlayError {
        field: field.to_owned(),
        detail: detail.into(),
    }]
}
