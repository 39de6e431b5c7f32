//! The form that creates and edits a group.

use leptos::prelude::*;
use onbeat_model::{AddressDraft, Group, GroupDraft, GroupId};

use super::NewToken;
use crate::api::Secret;
use crate::api::groups::{create_group, get_group, update_group};
use crate::components::{CheckedForm, PageHeader, TextField, loaded, with_id};
use crate::language::text;

#[component]
pub fn NewGroupPage() -> impl IntoView {
    view! { <PageHeader title=text!(groups.new_group) /> {group_form(None)} }
}

#[component]
pub fn EditGroupPage() -> impl IntoView {
    with_id(|id: GroupId| {
        let form = loaded(move || get_group(id), |group| group_form(Some(group)));
        view! { <PageHeader title=text!(group.edit) /> {form} }.into_any()
    })
}

fn group_form(group: Option<Group>) -> AnyView {
    let id = group.as_ref().map(|group| group.id);
    let original = group.as_ref().map(GroupDraft::from).unwrap_or_default();
    let listed: Vec<_> =
        group.iter().flat_map(|group| &group.addresses).map(|address| address.as_str()).collect();
    let (name, title) = (RwSignal::new(original.name.clone()), RwSignal::new(original.title.clone()));
    let addresses = RwSignal::new(listed.join("\n"));
    let draft = Signal::derive(move || GroupDraft {
        name: name.get(),
        title: title.get(),
        addresses: split(&addresses.read()).map(|address| AddressDraft::Plain(address.to_owned())).collect(),
        ..original.clone()
    });

    let new_token = NewToken::get();
    let save = Action::new(move |()| {
        let draft = Secret(draft.get_untracked());
        async move {
            match id {
                Some(id) => update_group(id, draft).await.map(drop),
                None => create_group(draft).await.map(|issued| new_token.show(issued)),
            }
        }
    });
    let flaws = Signal::derive(move || draft.read().validate().err().unwrap_or_default());
    let verb = if id.is_some() { text!(action.save) } else { text!(group.create) };

    view! {
        <CheckedForm flaws save verb back="/groups">
            <section class="card fields">
                <div class="pair">
                    <TextField path="name" label=text!(job.name) value=name hint=text!(group.name_hint) />
                    <TextField
                        path="title"
                        label=text!(group.title)
                        value=title
                        hint=text!(group.title_hint)
                    />
                </div>
                <TextField
                    path="addresses"
                    label=text!(group.addresses)
                    value=addresses
                    hint=text!(group.addresses_hint)
                    example="http://10.0.0.5:9999/"
                    code=true
                    multiline=true
                />
            </section>
        </CheckedForm>
    }
    .into_any()
}

fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c.is_whitespace() || ",;，；、".contains(c)).filter(|address| !address.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_split_however_they_were_pasted() {
        assert_eq!(
            split(" a:1,b:2，c:3\r\n\r\nd:4; e:5、").collect::<Vec<_>>(),
            ["a:1", "b:2", "c:3", "d:4", "e:5"]
        );
    }
}
