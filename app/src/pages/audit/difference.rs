//! The fields in which two JSON documents differ.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Debug, PartialEq)]
pub struct Difference {
    /// A path such as `schedule.cron`.
    pub field: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// By field. Null, an empty text and an empty list all count as absent.
pub fn differences(before: Option<&Value>, after: Option<&Value>) -> Vec<Difference> {
    let mut fields = BTreeMap::new();
    for (side, document) in [before, after].into_iter().enumerate() {
        gather(String::new(), document.unwrap_or(&Value::Null), side, &mut fields);
    }
    let changed = fields.into_iter().filter(|(_, [before, after])| before != after);
    changed.map(|(field, [before, after])| Difference { field, before, after }).collect()
}

fn gather(path: String, value: &Value, side: usize, fields: &mut BTreeMap<String, [Option<String>; 2]>) {
    let text = match value {
        Value::Null => return,
        Value::Array(items) if items.is_empty() => return,
        Value::String(text) if text.is_empty() => return,
        Value::Object(members) => {
            for (key, member) in members {
                gather(
                    if path.is_empty() { key.clone() } else { format!("{path}.{key}") },
                    member,
                    side,
                    fields,
                );
            }
            return;
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    fields.entry(path).or_default()[side] = Some(text);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_fields_that_changed_came_or_went_are_listed() {
        let before =
            json!({"name": "a", "owner": "", "timeout": 5, "schedule": {"cron": "@daily", "zone": "UTC"}});
        let after = json!({"name": "a", "after": ["b/c"], "schedule": {"cron": "@hourly", "zone": "UTC"}});
        let found = differences(Some(&before), Some(&after));
        assert_eq!(
            found
                .iter()
                .map(|one| (&*one.field, one.before.as_deref(), one.after.as_deref()))
                .collect::<Vec<_>>(),
            [
                ("after", None, Some(r#"["b/c"]"#)),
                ("schedule.cron", Some("@daily"), Some("@hourly")),
                ("timeout", Some("5"), None),
            ]
        );
    }
}
