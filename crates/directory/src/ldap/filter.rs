//! Builds search filters, in which no value can be read as syntax.

use ldap3::{ldap_escape, parse_filter};

pub fn is_template(filter: &str, placeholders: &[&str]) -> bool {
    filter.starts_with('(')
        && placeholders
            .iter()
            .any(|placeholder| filter.contains(placeholder))
        && parse_filter(filter).is_ok()
}

pub fn by_name(template: &str, name: &str) -> String {
    template.replace("{name}", &ldap_escape(name))
}

/// Finds a person by their subject, if the user filter still lets them in under any name.
pub fn by_subject(template: &str, subject: &str) -> String {
    format!("(&({subject}){})", template.replace("{name}", "*"))
}

/// Fills in both placeholders in one pass, so that a placeholder within a value stays text.
pub fn groups_of(template: &str, dn: &str, name: &str) -> String {
    let parts = template.split("{dn}").map(|part| by_name(part, name));
    Vec::from_iter(parts).join(&ldap_escape(dn))
}

/// A subject is the filter item that finds the entry. This form also suits the raw bytes of an
/// `objectGUID`.
pub fn subject(attribute: &str, id: &[u8]) -> String {
    let escape = |byte: &u8| match *byte {
        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' => char::from(*byte).to_string(),
        byte => format!("\\{byte:02x}"),
    };
    format!(
        "{}={}",
        attribute.to_lowercase(),
        String::from_iter(id.iter().map(escape))
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ldap::Settings;

    #[test]
    fn values_stay_values() {
        assert_eq!(
            groups_of(
                "(|(member={dn})(memberUid={name}))",
                r"cn=Li\, {name} (IT)",
                "{dn}*"
            ),
            r"(|(member=cn=Li\5c, {name} \28IT\29)(memberUid={dn}\2a))"
        );
    }

    #[test]
    fn a_binary_id_makes_a_valid_filter() {
        let subject = subject("objectGUID", b"\x00*)a\xff");
        assert_eq!(subject, r"objectguid=\00\2a\29a\ff");
        assert!(parse_filter(by_subject(Settings::DEFAULT_USER_FILTER, &subject)).is_ok());
    }

    #[test]
    fn a_template_is_a_filter_with_a_placeholder() {
        assert!(is_template(
            "(member:1.2.840.113556.1.4.1941:={dn})",
            &["{dn}"]
        ));
        for template in ["(uid=ann)", "uid={name}", "(&(uid={name})"] {
            assert!(!is_template(template, &["{name}"]), "{template}");
        }
    }
}
