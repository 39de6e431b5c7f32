//! Writes YAML that people can read and that diffs well.
//!
//! `serde-saphyr` does the writing. This module only chooses the order of keys and the style of each list and text.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, FlowSeq, LitStr, SerializeError};

/// Other keys follow in alphabetical order. `groups` is the last list, so that an export that was cut short cannot prune.
const KEY_ORDER: &str = "calendars channels sign_in_rules jobs directory_group group name kind title description owner \
    enabled schedule cron every delay at zone start end task language method url headers secret_headers job from weekdays \
    params route shards shard_params fan_out then groups";
/// A list is written on one line if what stands between its brackets takes at most this many bytes.
const MAX_INLINE_LIST_BYTES: usize = 80;
/// A reader of YAML 1.1 takes these words, in any letter case, for booleans or null.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub fn write(value: &Value) -> Result<String, SerializeError> {
    to_yaml(&Styled(value))
}

fn to_yaml(value: &impl Serialize) -> Result<String, SerializeError> {
    let options = serde_saphyr::ser_options! {
        compact_list_indent: false,
        folded_wrap_chars: usize::MAX,
        // The rules of YAML 1.1 would put the key `on` in quotes. `is_plain` covers that version for values.
        yaml_12: true,
        no_lang_directive: true,
    };
    serde_saphyr::to_string_with_options(value, options)
}

struct Styled<'a>(&'a Value);

impl Serialize for Styled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_cached_key(|(key, _)| rank(key));
                serializer.collect_map(fields.into_iter().map(|(key, value)| (key, Styled(value))))
            }
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(Styled).collect();
                if fits_on_one_line(&items) {
                    FlowSeq(items).serialize(serializer)
                } else {
                    items.serialize(serializer)
                }
            }
            Value::String(text) if is_multiline(text) => LitStr(text).serialize(serializer),
            Value::String(text) if !is_plain(text) => DoubleQuoted(text).serialize(serializer),
            other => other.serialize(serializer),
        }
    }
}

fn rank(key: &str) -> usize {
    let position = KEY_ORDER.split(' ').position(|known| known == key);
    position.unwrap_or(usize::MAX)
}

fn fits_on_one_line(items: &[Styled]) -> bool {
    let is_simple = |item: &Styled| match item.0 {
        Value::String(text) => !text.contains([',', '[', ']', '{', '}', '?', ':']),
        other => other.is_number(),
    };
    items.iter().all(is_simple)
        && to_yaml(&FlowSeq(items))
            .is_ok_and(|line| line.len() <= MAX_INLINE_LIST_BYTES + "[]\n".len())
}

fn is_multiline(text: &str) -> bool {
    text.contains('\n') && !text.trim().is_empty()
}

/// Tells whether a text may go without quotes, which the serializer still adds where YAML's syntax needs them. Only
/// words and durations may, because YAML 1.1 reads many other texts as numbers or dates.
fn is_plain(text: &str) -> bool {
    let is_word =
        text.starts_with(char::is_alphabetic) && !KEYWORDS.contains(&&*text.to_lowercase());
    let is_duration = text.starts_with(|c: char| c.is_ascii_digit())
        && text.ends_with(['s', 'm', 'h', 'd'])
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || "smhd ".contains(c));
    is_word || is_duration
}
