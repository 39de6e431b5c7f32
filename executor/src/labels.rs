//! Checks the labels that an executor announces.

use std::collections::BTreeMap;

use crate::error::StartError;
use crate::text::trim;

const MAX_LABELS: usize = 32;
const MAX_WORD_CHARS: usize = 64;

/// Trims the labels and puts them in lower case. One that a server would reject stops the start, where it is noticed.
pub(crate) fn check(labels: &[(String, String)]) -> Result<BTreeMap<String, String>, StartError> {
    let mut checked = BTreeMap::new();
    for (name, value) in labels {
        let name = trim(name).to_lowercase();
        let value = trim(value).to_lowercase();
        if !is_word(&name) || !is_word(&value) {
            let problem = format!(
                "\"{name}={value}\" needs a name and a value, as in zone=sh, each one word of up to {MAX_WORD_CHARS} characters"
            );
            return Err(StartError::setting("label", problem));
        }
        let earlier = checked.insert(name.clone(), value.clone());
        if earlier.is_some_and(|earlier| earlier != value) {
            let problem = format!("\"{name}\" is given two values, and can have only one");
            return Err(StartError::setting("label", problem));
        }
    }
    if checked.len() > MAX_LABELS {
        let problem = format!("is given more than {MAX_LABELS} times");
        return Err(StartError::setting("label", problem));
    }
    Ok(checked)
}

fn is_word(text: &str) -> bool {
    let is_separator = |c: char| c.is_whitespace() || c.is_control() || "=,;，；、".contains(c);
    (1..=MAX_WORD_CHARS).contains(&text.chars().count()) && !text.contains(is_separator)
}

/// XXL-JOB's registration cannot carry labels. Passing over them would send a reserved executor everybody's runs.
pub(crate) fn refuse_when_listening(has_labels: bool, reserved: bool) -> Result<(), StartError> {
    let setting = match (has_labels, reserved) {
        (true, _) => "label",
        (false, true) => "reserved",
        (false, false) => return Ok(()),
    };
    Err(StartError::setting(
        setting,
        "cannot go with `listen`; an administrator labels and reserves a listening executor, in the console or with `onbeat label`",
    ))
}
