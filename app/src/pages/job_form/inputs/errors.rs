//! Validates the job form, and decides which field shows each error.

use leptos::prelude::*;
use onbeat_model::{FieldError, InputError, OperationError, Step};

use super::job::JobInputs;
use super::schedule::ScheduleKind;
use super::task::TaskKind;
use crate::api::ApiError;

pub fn validate(inputs: JobInputs) -> Vec<FieldError> {
    let errors = inputs.draft().validate().err().unwrap_or_default();
    // The form gives exactly one cadence, so this error can only mean that its field is blank.
    let blank_cadence_as_required = |error: FieldError| match error.cause {
        InputError::OneCadence => InputError::Required.at(inputs.schedule.kind.get().path()),
        _ => error,
    };
    // These rows become maps, in which one would silently replace another of the same name.
    let mut maps = Vec::new();
    for step in Step::ALL {
        let task = inputs.task_of(step);
        if inputs.has_step(step) && task.kind.get() == TaskKind::Http {
            maps.push((format!("{}.http.headers", step.field()), task.headers));
            maps.push((
                format!("{}.http.secret_headers", step.field()),
                task.secret_headers,
            ));
        }
    }
    if inputs.is_broadcast() {
        maps.push(("shard_params".to_owned(), inputs.shard_params));
    }
    let repeats = maps.into_iter().filter_map(|(path, rows)| {
        Some(InputError::Repeated.at(format!("{path}.{}", rows.repeated()?)))
    });
    // A fan-out or a canary as a whole has no field, and the route is the only setting that rules either out.
    let broadcast_at_route = |error: FieldError| match error.field.as_str() {
        setting @ ("fan_out" | "canary") => InputError::excludes(setting).at("route"),
        _ => error,
    };
    inputs
        .targeting
        .errors()
        .chain(errors)
        .map(blank_cadence_as_required)
        .map(broadcast_at_route)
        .chain(repeats)
        .collect()
}

/// Moves each error that the server reports for a whole section to the field in which it can be
/// fixed.
pub fn assign_to_fields(error: ApiError, kind: ScheduleKind) -> ApiError {
    let ApiError::Refused(OperationError::Invalid(errors)) = error else {
        return error;
    };
    let assign = |error: FieldError| match error.cause {
        InputError::NeverFires => error.cause.at(kind.path()),
        InputError::ScriptsNotAllowed | InputError::BuiltIn => error.cause.at("group"),
        InputError::SecretNotListed { .. } => error.cause.at("secrets"),
        _ => error,
    };
    OperationError::Invalid(errors.into_iter().map(assign).collect()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_server_refuses_in_a_section_goes_to_a_field_of_the_form() {
        for (error, section, field) in [
            (InputError::NeverFires, "schedule", "schedule.at"),
            (InputError::ScriptsNotAllowed, "task.script", "group"),
            (InputError::BuiltIn, "task", "group"),
            (
                InputError::SecretNotListed {
                    name: "KEY".to_owned(),
                },
                "fan_out.task.http",
                "secrets",
            ),
            (InputError::Taken, "name", "name"),
        ] {
            let refused = |path| ApiError::Refused(error.clone().at(path).into());
            assert_eq!(
                assign_to_fields(refused(section), ScheduleKind::At),
                refused(field)
            );
        }
    }
}
