//! Checks and expands `${…}` placeholders in a job's parameters. Only Onbeat's own names are
//! replaced; all other text passes through.

use self::syntax::Piece;
mod expansion;
mod scheduled_time;
mod syntax;

pub use expansion::{EarlierResult, Expansion, Values, percent_encode};

use crate::{InputError, name_key};
use syntax::{Kind, pieces};

/// Refuses a placeholder that has one of Onbeat's names but cannot be read.
pub(crate) fn check(text: &str) -> Result<(), InputError> {
    pieces(text)
        .into_iter()
        .try_for_each(|piece| match piece.kind {
            Kind::Malformed => Err(InputError::BadPlaceholder {
                text: piece.text.to_owned(),
            }),
            _ => Ok(()),
        })
}

pub fn is_used_in(text: &str) -> bool {
    pieces(text)
        .iter()
        .any(|piece| !matches!(piece.kind, Kind::Text | Kind::Secret(_)))
}

/// Lists the names of the secrets that a text has placeholders for.
pub fn secret_uses(text: &str) -> impl Iterator<Item = &str> {
    pieces(text)
        .into_iter()
        .filter_map(|piece| match piece.kind {
            Kind::Secret(name) => Some(name),
            _ => None,
        })
}

/// Whether a header's value is a secret's placeholder, alone or after a scheme such as `Bearer`.
pub(crate) fn is_only_a_secret(value: &str) -> bool {
    let is_scheme = |text: &str| {
        text.is_empty()
            || text
                .strip_suffix(' ')
                .is_some_and(|word| word.chars().all(|c| c.is_ascii_alphabetic()))
    };
    matches!(
        &pieces(value)[..],
        [before, Piece { kind: Kind::Secret(_), .. }, after] if is_scheme(before.text) && after.text.is_empty()
    )
}

/// A placeholder for the result of an earlier job.
pub struct ResultUse<'a> {
    pub text: &'a str,
    /// The job's name or its `group/name`, if the placeholder names a job.
    pub job: Option<&'a str>,
    pub is_optional: bool,
}

pub fn result_uses(text: &str) -> impl Iterator<Item = ResultUse<'_>> {
    pieces(text)
        .into_iter()
        .filter_map(|piece| match piece.kind {
            Kind::Result(result) => Some(ResultUse {
                text: piece.text,
                job: result.job,
                is_optional: result.is_optional,
            }),
            _ => None,
        })
}

/// Whether the text cannot be expanded for a shard that has no parameters of its own.
pub fn needs_shard_params(text: &str) -> bool {
    pieces(text)
        .iter()
        .any(|piece| matches!(piece.kind, Kind::ShardParams { is_optional: false }))
}

/// Rewrites each placeholder for whose job `new_name` gives another name. All else stays as it is.
pub fn rename_jobs(text: &str, new_name: impl Fn(&str) -> Option<String>) -> String {
    let mut renamed = String::with_capacity(text.len());
    for piece in pieces(text) {
        if let Kind::Result(result) = &piece.kind
            && let Some(name) = result.job.and_then(&new_name)
        {
            let form = if result.as_json { "json" } else { "message" };
            let mark = if result.is_optional { "?" } else { "" };
            renamed += &format!("${{parent.{form}{mark}:{name}}}");
        } else {
            renamed += piece.text;
        }
    }
    renamed
}

/// Returns whether `wanted`, a job's name or its `group/name`, refers to the job at `path`.
pub fn refers_to(wanted: &str, path: &str) -> bool {
    let wanted = name_key(wanted);
    let path = name_key(path);
    path == wanted || path.split_once('/').is_some_and(|(_, name)| name == wanted)
}

#[cfg(test)]
mod tests;
