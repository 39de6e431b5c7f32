//! Splits a text into placeholders and what stands between them.

use super::scheduled_time::ScheduledTime;

const SECRET_PREFIX: &str = "secret.";
/// Longer text between the braces is not examined, which keeps the search linear.
const MAX_PLACEHOLDER_BYTES: usize = 1024;

pub(super) struct Piece<'a> {
    /// The piece as it is written.
    pub text: &'a str,
    pub kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    Text,
    Scheduled(ScheduledTime),
    Run,
    Attempt,
    AttemptNumber,
    Shard,
    ShardTotal,
    ShardParams {
        is_optional: bool,
    },
    Result(ResultPlaceholder<'a>),
    /// A secret, by its name. Outside an HTTP task's own text this is plain text.
    Secret(&'a str),
    Malformed,
}

/// `${parent.message}` or `${parent.json}`.
pub(super) struct ResultPlaceholder<'a> {
    /// A job's name or its `group/name`. Without one, the parent that ended last is meant.
    pub job: Option<&'a str>,
    pub as_json: bool,
    /// The placeholder is marked with `?`, and so takes a missing result or a cut one.
    pub is_optional: bool,
}

pub(super) fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let plain = |text| Piece {
        text,
        kind: Kind::Text,
    };
    let mut pieces = Vec::new();
    while let Some(start) = text.find("${") {
        let rest = &text[start..];
        let end = rest
            .bytes()
            .take(MAX_PLACEHOLDER_BYTES)
            .position(|byte| byte == b'}');
        let placeholder = end.and_then(|end| {
            Some(Piece {
                text: &rest[..=end],
                kind: parse(&rest[2..end])?,
            })
        });
        let piece = placeholder.unwrap_or_else(|| plain("${"));
        let after = &rest[piece.text.len()..];
        pieces.extend([plain(&text[..start]), piece]);
        text = after;
    }
    pieces.push(plain(text));
    pieces
}

/// Returns `None` if the name between the braces is not one of Onbeat's.
fn parse(inner: &str) -> Option<Kind<'_>> {
    let inner = inner.trim();
    let name_end = inner
        .find(|c: char| !(c.is_alphanumeric() || c == '.' || c == '_'))
        .unwrap_or(inner.len());
    let name = inner[..name_end].to_ascii_lowercase();
    let rest = inner[name_end..].trim_start();
    let plain = |kind| Some(kind).filter(|_| rest.is_empty());

    let after_mark = rest.strip_prefix(['?', '？']);
    let is_optional = after_mark.is_some();
    let argument = after_mark.unwrap_or(rest).trim_start();
    let result = |as_json| {
        let job = match argument {
            "" => None,
            argument => Some(argument.strip_prefix([':', '：'])?.trim()),
        };
        Some(Kind::Result(ResultPlaceholder {
            job,
            as_json,
            is_optional,
        }))
    };
    let kind = match name.as_str() {
        "scheduled" => ScheduledTime::parse(rest).map(Kind::Scheduled),
        "run.id" => plain(Kind::Run),
        "attempt.id" => plain(Kind::Attempt),
        "attempt.number" => plain(Kind::AttemptNumber),
        "shard.index" => plain(Kind::Shard),
        "shard.total" => plain(Kind::ShardTotal),
        "shard.params" => Some(Kind::ShardParams { is_optional }).filter(|_| argument.is_empty()),
        "parent.message" => result(false),
        "parent.json" => result(true),
        _ if name.starts_with(SECRET_PREFIX) => {
            return plain(Kind::Secret(&inner[SECRET_PREFIX.len()..name_end]));
        }
        _ => return None,
    };
    Some(kind.unwrap_or(Kind::Malformed))
}
