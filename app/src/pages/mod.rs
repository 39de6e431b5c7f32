mod group_form;
mod groups;
mod job_form;
mod jobs;
mod not_found;
mod run;
mod runs;
mod sign_in;

pub use group_form::{EditGroupPage, NewGroupPage};
pub use groups::{GroupsPage, NewToken};
pub use job_form::{EditJobPage, NewJobPage};
pub use jobs::JobsPage;
pub use not_found::NotFoundPage;
pub use run::RunPage;
pub use runs::RunsPage;
pub use sign_in::SignInPage;
