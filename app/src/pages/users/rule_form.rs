//! The form that adds and edits a sign-in rule.

use leptos::prelude::*;
use onbeat_model::{Conflict, Group, InputError, OperationError, SignInRule, SignInRules};

use super::grants::grant_card;
use crate::api::groups::list_groups;
use crate::api::users::{get_sign_in_rules, update_sign_in_rules};
use crate::components::{
    Checkbox, CheckedForm, PageHeader, TextField, for_admins, loaded, with_query,
};
use crate::language::text;

#[component]
pub fn SignInRulePage() -> impl IntoView {
    with_query(|query| {
        let wanted = StoredValue::new(query.get::<String>("directory_group").unwrap_or_default());
        let form = for_admins(move || {
            let fetch = || async { Ok((get_sign_in_rules().await?, list_groups().await?)) };
            loaded(fetch, move |(rules, groups)| {
                rule_form(rules, groups, wanted.get_value())
            })
        });
        view! { <PageHeader title=text!(company.rule) /> {form} }.into_any()
    })
}

/// Edits the rule for the directory group `wanted`, or else makes one.
fn rule_form(rules: SignInRules, groups: Vec<Group>, wanted: String) -> AnyView {
    let original = rules.find(&wanted).cloned();
    let SignInRule {
        directory_group,
        admin,
        grants,
    } = original.clone().unwrap_or_else(|| SignInRule {
        directory_group: wanted,
        ..SignInRule::default()
    });
    let original = StoredValue::new(original);
    let directory_group = RwSignal::new(directory_group);
    let admin = RwSignal::new(admin);
    let grants = RwSignal::new(grants);
    let rule = Signal::derive(move || SignInRule {
        directory_group: directory_group.get(),
        admin: admin.get(),
        grants: grants.get(),
    });
    let rules = StoredValue::new(rules);
    let errors = Signal::derive(move || {
        let rule = rule.get();
        let namesake = rules.read_value().find(&rule.directory_group).cloned();
        if namesake.is_some() && namesake != original.get_value() {
            return vec![InputError::Taken.at("directory_group")];
        }
        rule.validate().err().unwrap_or_default()
    });
    let save = Action::new(move |()| {
        let rule = rule.get_untracked();
        let original = original.get_value();
        async move {
            // The rules are read again, so that only a change to this very rule stands in the way.
            let rules = get_sign_in_rules().await?;
            let former = original.as_ref().unwrap_or(&rule).directory_group.clone();
            if rules.find(&former) != original.as_ref() {
                return Err(OperationError::from(Conflict::Edited).into());
            }
            update_sign_in_rules(rules.changed(&former, Some(rule)))
                .await
                .map(drop)
        }
    });

    view! {
        <CheckedForm errors save verb=text!(action.save) back="/users/sign-in">
            <section class="card fields">
                <TextField
                    path="directory_group"
                    label=text!(company.directory_group)
                    hint=text!(company.directory_group_hint)
                    value=directory_group
                    code=true
                />
                <Checkbox id="admin" label=text!(role.admin) hint=text!(users.admin_hint) value=admin />
            </section>
            {grant_card(groups, grants, admin)}
        </CheckedForm>
    }
    .into_any()
}
