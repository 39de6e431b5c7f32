//! The forms that set up and remove the signed-in user's second factor.

use leptos::prelude::*;
use onbeat_model::{
    FieldError, InputError, SecondFactorDraft, SecondFactorRemoval, SecondFactorSeed,
};

use super::flash::{AccountFlash, Flash};
use crate::api::Secret;
use crate::api::session::{offer_second_factor, remove_own_second_factor, set_second_factor};
use crate::components::{CheckedForm, FormDialog, PageHeader, PasswordField, TextField, loaded};
use crate::language::text;

#[component]
pub fn SecondFactorPage() -> impl IntoView {
    view! { <PageHeader title=text!(second_factor.title) /> {loaded(offer_second_factor, set_up_form)} }
}

fn set_up_form(offer: SecondFactorSeed) -> AnyView {
    let SecondFactorSeed {
        seed,
        qr_code,
        uri: _,
    } = offer;
    let flash = AccountFlash::get();
    let code = RwSignal::new(String::new());
    let password = RwSignal::new(String::new());
    let errors = Signal::derive(move || {
        required(code, "code")
            .into_iter()
            .chain(required(password, "password"))
            .collect()
    });
    let letters = Vec::from_iter(seed.chars());
    let grouped_seed = Vec::from_iter(letters.chunks(4).map(String::from_iter)).join(" ");
    let save = Action::new(move |()| {
        let set = set_second_factor(Secret(SecondFactorDraft {
            password: password.get_untracked(),
            seed: seed.clone(),
            code: code.get_untracked(),
        }));
        async move {
            set.await
                .map(|()| flash.0.set(Some(Flash::SecondFactorSet)))
        }
    });

    view! {
        <CheckedForm errors save verb=text!(second_factor.turn_on) back="/account">
            <section class="card fields">
                <div class="second-factor">
                    // The server draws this SVG, which holds only a rectangle and a path.
                    <div class="qr-code" role="img" aria-label=text!(second_factor.qr_code) inner_html=qr_code></div>
                    <div>
                        <p>{text!(second_factor.scan)}</p>
                        <p><code id="seed">{grouped_seed}</code></p>
                        <p class="note">{text!(second_factor.if_lost)}</p>
                    </div>
                </div>
                <div class="pair">
                    <TextField path="code" label=text!(second_factor.code) hint=text!(second_factor.code_hint) value=code />
                    <PasswordField path="password" label=text!(account.current_password) value=password current=true />
                </div>
            </section>
        </CheckedForm>
    }
    .into_any()
}

pub(super) fn removal_dialog(on_close: Callback<()>) -> AnyView {
    let flash = AccountFlash::get();
    let password = RwSignal::new(String::new());
    let errors = Signal::derive(move || Vec::from_iter(required(password, "password")));
    let save = Action::new(move |()| {
        let remove = remove_own_second_factor(Secret(SecondFactorRemoval {
            password: password.get_untracked(),
        }));
        async move { remove.await.map(|()| flash.0.set(None)) }
    });
    view! {
        <FormDialog title=text!(second_factor.remove) errors save verb=text!(second_factor.turn_off) on_close>
            <p>{text!(second_factor.consequence)}</p>
            <PasswordField path="password" label=text!(account.current_password) value=password current=true />
        </FormDialog>
    }
    .into_any()
}

fn required(value: RwSignal<String>, field: &str) -> Option<FieldError> {
    value
        .read()
        .is_empty()
        .then(|| InputError::Required.at(field))
}
