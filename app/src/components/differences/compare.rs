//! The fields in which two JSON documents differ.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Debug, PartialEq)]
pub struct Difference {
    /// A path such as `schedule.cron`.
    pub field: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// Returns the differences, ordered by field. Null, an empty text and an empty list all count as
/// absent.
pub fn differences(before: Option<&Value>, after: Option<&Value>) -> Vec<Difference> {
    let mut fields = BTreeMap::new();
    for (side, document) in [before, after].into_iter().enumerate() {
        flatten_into(
            String::new(),
            document.unwrap_or(&Value::Null),
            side,
            &mut fields,
        );
    }
    let changed = fields
        .into_iter()
        .filter(|(_, [before, after])| before != after);
    changed
        .map(|(field, [before, after])| Difference {
            field,
            before,
            after,
        })
        .collect()
}

fn flatten_into(
    path: String,
    value: &Value,
    side: usize,
    fields: &mut BTreeMap<String, [Option<Value>; 2]>,
) {
    let child_path = |key: &str| {
        if path.is_empty() {
            key.to_owned()
        } else {
            format!("{path}.{key}")
        }
    };
    match value {
        // A secret header has no value here, and its name is what comes and goes.
        Value::Null if path.contains(".http.secret_headers.") => {
            fields.entry(path).or_default()[side] = Some("••••••".into());
        }
        Value::Null => {}
        Value::Array(items) if items.is_empty() => {}
        Value::String(text) if text.is_empty() => {}
        Value::Object(members) => members
            .iter()
            .for_each(|(key, member)| flatten_into(child_path(key), member, side, fields)),
        // Grants are compared by group, so that one changed role stands out among many.
        Value::Array(grants) if path == "grants" => {
            for grant in grants {
                let group = grant["group"].as_str().unwrap_or_default();
                fields.entry(child_path(group)).or_default()[side] = Some(grant.clone());
            }
        }
        value => fields.entry(path).or_default()[side] = Some(value.clone()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_fields_that_changed_came_or_went_are_listed() {
        let before = json!({"name": "a", "owner": "", "timeout": 5, "schedule": {"cron": "@daily", "zone": "UTC"}});
        let after =
            json!({"name": "a", "after": ["b/c"], "schedule": {"cron": "@hourly", "zone": "UTC"}});
        let found = differences(Some(&before), Some(&after));
        assert_eq!(
            Value::from_iter(
                found
                    .iter()
                    .map(|one| json!([one.field, one.before, one.after]))
            ),
            json!([
                ["after", null, ["b/c"]],
                ["schedule.cron", "@daily", "@hourly"],
                ["timeout", 5, null]
            ])
        );
    }
}
