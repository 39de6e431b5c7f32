//! The ways to sign in that the server offers, and the controls that go with them.

use leptos::prelude::*;
use leptos::server::SharedValue;
use leptos_router::location::Url;
use onbeat_model::SignInMethods;

use crate::api::session::sign_in_methods_of_page;
use crate::language::text;

/// The methods come with every page, since a sign-in can end on any of them.
#[derive(Clone, Copy)]
pub struct OfferedSignIn(StoredValue<SignInMethods>);

impl OfferedSignIn {
    pub fn provide() {
        let methods = SharedValue::new(sign_in_methods_of_page).into_inner();
        provide_context(Self(StoredValue::new(methods)));
    }

    pub fn methods() -> SignInMethods {
        expect_context::<Self>().0.get_value()
    }
}

/// Gives the address that leads through the OpenID provider, and then to the console's page `next`.
pub fn provider_href(start_url: &str, next: Option<&str>) -> String {
    match next {
        Some(next) => format!("{start_url}?next={}", Url::escape(next)),
        None => start_url.to_owned(),
    }
}

/// The field for the code of a second factor, in a form that signs in.
pub fn code_field(id: &'static str, input: NodeRef<leptos::html::Input>) -> AnyView {
    let note = format!("{id}-note");
    view! {
        <div class="field">
            <label for=id>{text!(second_factor.code)}</label>
            <input id=id name="code" node_ref=input inputmode="numeric" autocomplete="one-time-code" aria-describedby=note.clone() />
            <p id=note class="note">{text!(second_factor.code_hint)}</p>
        </div>
    }
    .into_any()
}
