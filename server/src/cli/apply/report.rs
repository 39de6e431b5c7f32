//! Prints what an apply changed or, for a dry run, what it would change.

use std::collections::HashSet;
use std::time::Duration;

use onbeat_model::{Applied, Change, DefinitionKind, Effect, JsonText};
use similar::{DiffOp, TextDiff};

use crate::cli::{defaults, output, yaml};

/// After this long, the search for the shortest diff settles for a longer one.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
const CONTEXT_LINES: usize = 3;

pub fn print_report(applied: &Applied, dry_run: bool) -> anyhow::Result<()> {
    let Applied {
        changes,
        unchanged,
        left_stopped,
        left_started,
        hints,
    } = applied;
    for change in changes {
        output::print(format_args!(
            "{} {} {}",
            change.effect, change.kind, change.name
        ))?;
        if dry_run {
            output::print(diff(change)?)?;
        }
        if let Some(warning) = &change.warning {
            output::notice(format_args!("{}: {warning}", change.name));
        }
    }
    for hint in hints {
        output::notice(format_args!("{}: {}", hint.job, hint.detail));
    }
    for job in left_stopped {
        output::notice(format_args!(
            "{job} stays stopped. `onbeat start` starts it."
        ));
    }
    for job in left_started {
        output::notice(format_args!("{job} stays started. `onbeat stop` stops it."));
    }
    // A job that is both changed and started counts once.
    let count = |effects: &[Effect]| {
        let matching = changes
            .iter()
            .filter(|change| effects.contains(&change.effect));
        HashSet::<_>::from_iter(matching.map(|change| (change.kind, &change.name))).len()
    };
    let created = count(&[Effect::Create]);
    let updated = count(&[Effect::Update, Effect::Start, Effect::Stop]);
    let deleted = count(&[Effect::Delete]);
    output::print(if dry_run {
        format!(
            "Dry run: {created} to create, {updated} to update, {deleted} to delete, {unchanged} unchanged."
        )
    } else {
        format!("{created} created, {updated} updated, {deleted} deleted, {unchanged} unchanged.")
    })
}

/// Compares the two sides of a change as an export would write them.
fn diff(change: &Change) -> anyhow::Result<String> {
    let as_yaml = |side: &Option<JsonText>| -> anyhow::Result<String> {
        let Some(definition) = side else {
            return Ok(String::new());
        };
        let definition = serde_json::from_str(definition.as_str())?;
        Ok(yaml::write(&defaults::strip(change.kind, definition))?)
    };
    let before = as_yaml(&change.before)?;
    let after = as_yaml(&change.after)?;
    // The server sends no secret, so a change that does not show is that of a secret.
    if before == after {
        return Ok(match change.kind {
            DefinitionKind::Channel => "  (its URL or its secret)\n",
            _ => "  (the value of a secret header)\n",
        }
        .to_owned());
    }
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(&before, &after);
    let hunk = |edits: &Vec<DiffOp>| -> String {
        let lines = edits.iter().flat_map(|edit| diff.iter_changes(edit));
        lines
            .map(|line| format!("{} {}", line.tag(), line.value()))
            .collect()
    };
    let hunks: Vec<_> = diff.grouped_ops(CONTEXT_LINES).iter().map(hunk).collect();
    Ok(hunks.join("  …\n"))
}
