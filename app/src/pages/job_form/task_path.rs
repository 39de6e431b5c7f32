//! The paths of a task's fields, which differ with the step that the task belongs to.

/// Gives the path of a field within [`Step::field`](onbeat_model::Step::field), as the static text that a form field takes.
macro_rules! task_path {
    ($step:expr, $field:literal) => {
        match $step {
            onbeat_model::Step::First => concat!("task.", $field),
            onbeat_model::Step::Item => concat!("fan_out.task.", $field),
            onbeat_model::Step::Then => concat!("fan_out.then.", $field),
        }
    };
}

pub(super) use task_path;
