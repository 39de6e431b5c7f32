//! The items of a fan-out, and how a task's result gives them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{MAX_ITEMS, MAX_KEY_CHARS};

/// One part of a fan-out's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Tells the item from the run's others: one line of up to [`MAX_KEY_CHARS`] characters.
    pub key: String,
    /// The parameters of the item's task.
    pub params: String,
}

impl Item {
    /// Whether a result's message may be a list of items, so that it must not be cut.
    pub fn may_be_list(message: &str) -> bool {
        without_preamble(message).starts_with('[')
    }

    /// Reads a JSON array. A string gives its text, and any other element its JSON. That is the item's key too, unless
    /// it cannot be one or is repeated; then the key is the element's number from 1, as in `#7`.
    ///
    /// Gives `None` if the text is no array. Reading stops at the first item beyond [`MAX_ITEMS`].
    pub fn list_from_json(text: &str) -> Option<Vec<Self>> {
        let elements: Vec<&RawValue> = serde_json::from_str(without_preamble(text)).ok()?;
        let mut keys = HashSet::new();
        let item = |(element, number): (&RawValue, usize)| {
            let params =
                serde_json::from_str(element.get()).unwrap_or_else(|_| element.get().to_owned());
            let is_key =
                Self::is_key(&params) && !params.starts_with('#') && keys.insert(params.clone());
            let key = if is_key {
                params.clone()
            } else {
                format!("#{number}")
            };
            Self { key, params }
        };
        Some(
            elements
                .into_iter()
                .zip(1..=MAX_ITEMS + 1)
                .map(item)
                .collect(),
        )
    }

    /// Whether a server takes this text as a key, exactly as it is.
    pub fn is_key(text: &str) -> bool {
        let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
        !text.is_empty()
            && text.trim_matches(is_blank) == text
            && text.chars().count() <= MAX_KEY_CHARS
            && !text.contains(char::is_control)
    }
}

fn without_preamble(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_start()
}

/// How many of an executor's slots timers and items may use. An eighth is left, so that no backlog makes other runs wait.
pub fn backlog_share(capacity: u32) -> u32 {
    (capacity - capacity.div_ceil(8)).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(json: &str) -> Vec<(String, String)> {
        let items = Item::list_from_json(json).unwrap();
        items
            .into_iter()
            .map(|item| (item.key, item.params))
            .collect()
    }

    #[test]
    fn every_element_is_an_item_with_a_key_of_its_own() {
        let json = "\u{feff} [\"north\", 12345678901234567890123, {\"id\": 1}, \"north\", \"#4\", \"\", \" a\"]\r\n";
        let expected = [
            ("north", "north"),
            ("12345678901234567890123", "12345678901234567890123"),
            (r#"{"id": 1}"#, r#"{"id": 1}"#),
            ("#4", "north"),
            ("#5", "#4"),
            ("#6", ""),
            ("#7", " a"),
        ];
        assert_eq!(
            pairs(json),
            expected.map(|(key, params)| (key.to_owned(), params.to_owned()))
        );
    }

    #[test]
    fn only_a_whole_array_is_a_list() {
        assert_eq!(Item::list_from_json("[]"), Some(Vec::new()));
        for text in ["", "done", "{}", "null", "[1, 2", "[1] and more"] {
            assert_eq!(Item::list_from_json(text), None, "{text}");
        }
    }
}
