//! The signed-in user, for deciding which controls to show. The operations check rights themselves.

use std::time::Duration;

use leptos::prelude::*;
use leptos::server::SharedValue;
use onbeat_model::{Job, OperationError, Right, User};

use super::connection::{Connection, ConnectionState};
use super::live::poll_while;
use super::{ErrorNotice, Refresh};
use crate::api::session::{me, user_of_page};

const POLL_INTERVAL: Duration = Duration::from_secs(10);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(2);

/// The user is known from the first render, except for a moment after the sign-in page.
#[derive(Clone, Copy)]
pub struct CurrentUser(pub Memo<Option<User>>);

impl CurrentUser {
    pub(super) fn provide(connection: Connection) -> Self {
        let user = RwSignal::new(SharedValue::new(user_of_page).into_inner());
        let refresh = Refresh::get();
        let fetch = move || {
            connection.recheck.track();
            me()
        };
        poll_while(
            || true,
            fetch,
            move |outcome| {
                let state = ConnectionState::after(outcome.as_ref().err());
                let before = connection.state.get_untracked();
                if state != before {
                    connection.state.set(state);
                }
                // The other polls rest while the sign-in has ended, and another tab may have renewed it.
                if before != ConnectionState::Connected && state == ConnectionState::Connected {
                    refresh.request();
                }
                if let Ok(fresh) = outcome {
                    user.set(Some(fresh));
                }
                Some(if state == ConnectionState::Lost {
                    RECONNECT_INTERVAL
                } else {
                    POLL_INTERVAL
                })
            },
        );
        let me = Self(Memo::new(move |_| user.get()));
        provide_context(me);
        me
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn may(self, right: Right, group: &str) -> bool {
        self.0
            .read()
            .as_ref()
            .is_some_and(|user| user.may(right, group))
    }

    pub fn may_anywhere(self, right: Right) -> bool {
        let may = |user: &User| {
            user.admin
                || user
                    .grants
                    .iter()
                    .any(|grant| user.may(right, &grant.group))
        };
        self.0.read().as_ref().is_some_and(may)
    }

    /// Whether the user may silence or hold a group or, without one, everything.
    pub fn may_cover(self, group: Option<&str>) -> bool {
        group.map_or(self.is_admin(), |group| self.may(Right::Operate, group))
    }

    pub fn may_copy(self, job: &Job) -> bool {
        self.may(
            if job.spec.has_new_code(None) || job.spec.has_new_use_of_secrets(None) {
                Right::EditScripts
            } else {
                Right::Edit
            },
            &job.spec.group,
        )
    }

    /// Whether the user has a password here, and does not come from the company's directory.
    pub fn is_local(self) -> bool {
        self.0
            .read()
            .as_ref()
            .is_some_and(|user| user.directory.is_none())
    }

    pub fn has_second_factor(self) -> bool {
        self.0
            .read()
            .as_ref()
            .is_some_and(|user| user.second_factor)
    }

    pub fn has_no_role(self) -> bool {
        self.0
            .read()
            .as_ref()
            .is_some_and(|user| !user.admin && user.grants.is_empty())
    }

    pub fn is_admin(self) -> bool {
        self.0.read().as_ref().is_some_and(|user| user.admin)
    }
}

/// Shows a form to administrators. Anyone else gets the error that submitting it would bring.
pub fn for_admins(show: impl Fn() -> AnyView + Send + 'static) -> AnyView {
    let me = CurrentUser::get();
    let forbidden = Memo::new(move |_| me.0.read().is_some() && !me.is_admin());
    (move || match forbidden.get() {
        true => view! { <ErrorNotice error=Some(OperationError::Forbidden.into()) /> }.into_any(),
        false => untrack(&show),
    })
    .into_any()
}
