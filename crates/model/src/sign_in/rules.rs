//! The rules that give the members of a directory's groups their roles.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::access::check_grants;
use crate::input::{self, FieldErrors};
use crate::{FieldError, Grant, InputError, name_key};

const MAX_RULES: usize = 1000;
const MAX_GROUP_LENGTH: usize = 512;

/// What the members of one of the directory's groups may do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct SignInRule {
    /// A value of the OpenID provider's groups claim, or an LDAP group's whole DN, in any letter case.
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 512)
    )]
    pub directory_group: String,
    /// Makes the members administrators.
    pub admin: bool,
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub grants: Vec<Grant>,
}

impl SignInRule {
    /// Gives the form in which the directory's groups are compared. Letter case, the spaces between
    /// the parts of a DN and the way in which it escapes a character tell no two of them apart.
    pub fn key_of(directory_group: &str) -> String {
        let key = name_key(directory_group);
        if !key.contains('=') {
            return key;
        }
        let key = with_plain_escapes(&key);
        let mut is_escaped = false;
        let is_separator = |c: char| {
            let separates = c == ',' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            separates
        };
        let tidy = |part: &str| match part.split_once('=') {
            Some((attribute, value)) => format!("{}={}", attribute.trim(), value.trim()),
            None => part.to_owned(),
        };
        Vec::from_iter(key.split(is_separator).map(tidy)).join(",")
    }

    pub fn validate(&self) -> Result<Self, Vec<FieldError>> {
        let Self {
            directory_group,
            admin,
            grants,
        } = self;
        let mut errors = FieldErrors::default();
        let directory_group = errors.take(
            "directory_group",
            input::name(directory_group, MAX_GROUP_LENGTH),
        );
        check_grants(grants, &mut errors);
        errors.finish(Self {
            directory_group,
            admin: *admin,
            grants: grants.clone(),
        })
    }

    /// Validates a whole list, which stands at `field` in its request.
    pub fn validate_all(rules: &[Self], field: &str) -> Result<Vec<Self>, Vec<FieldError>> {
        if rules.len() > MAX_RULES {
            return Err(vec![InputError::TooMany { max: MAX_RULES }.at(field)]);
        }
        let mut errors = FieldErrors::default();
        let mut seen = BTreeSet::new();
        let mut valid = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            let path = format!("{field}[{index}]");
            match rule.validate() {
                Ok(rule) if seen.insert(Self::key_of(&rule.directory_group)) => valid.push(rule),
                Ok(_) => errors.add(&format!("{path}.directory_group"), InputError::Repeated),
                Err(found) => errors.add_under(&path, found),
            }
        }
        errors.finish(valid)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SignInRules {
    /// The rules, in the order of their directory groups.
    pub rules: Vec<SignInRule>,
    /// Rises with every change. Send it as `if_revision`, so as not to overwrite someone else's.
    pub revision: i64,
}

impl SignInRules {
    pub fn find(&self, directory_group: &str) -> Option<&SignInRule> {
        let key = SignInRule::key_of(directory_group);
        self.rules
            .iter()
            .find(|rule| SignInRule::key_of(&rule.directory_group) == key)
    }

    /// Gives a draft of these rules without the one for `removed`, and with `added`.
    pub fn changed(&self, removed: &str, added: Option<SignInRule>) -> SignInRulesDraft {
        let removed = self.find(removed);
        let kept = self.rules.iter().filter(|rule| Some(*rule) != removed);
        SignInRulesDraft {
            rules: kept.cloned().chain(added).collect(),
            if_revision: Some(self.revision),
            revision: IgnoredAny,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"rules": [
    {"directory_group": "platform", "admin": true},
    {"directory_group": "billing-team", "grants": [{"group": "billing", "role": "editor"}]}
]}))))]
pub struct SignInRulesDraft {
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub rules: Vec<SignInRule>,
    /// Refuses the change unless the rules' `revision` is still this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub if_revision: Option<i64>,
    // This is accepted and ignored, so that a reply can be edited and sent back.
    #[serde(default, skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub revision: IgnoredAny,
}

/// Whom to preview: a person, a member of some groups, or a person who also joins those.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"directory_groups": ["billing-team"]}))))]
pub struct RolePreviewRequest {
    /// A user name. LDAP is asked about it. An OpenID provider cannot be, so the groups are those
    /// of the person's last sign-in or check.
    #[cfg_attr(feature = "openapi", schema(max_length = 256))]
    pub person: String,
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub directory_groups: Vec<String>,
}

impl RolePreviewRequest {
    pub fn validate(&self) -> Result<Self, Vec<FieldError>> {
        let Self {
            person,
            directory_groups,
        } = self;
        let mut errors = FieldErrors::default();
        if name_key(person).is_empty() && directory_groups.is_empty() {
            errors.add("person", InputError::Required);
        }
        if directory_groups.len() > MAX_RULES {
            errors.add("directory_groups", InputError::TooMany { max: MAX_RULES });
        }
        let person = errors.take("person", input::line(person, 256));
        let groups = directory_groups
            .iter()
            .take(MAX_RULES)
            .enumerate()
            .map(|(index, group)| {
                errors.take(
                    &format!("directory_groups[{index}]"),
                    input::name(group, MAX_GROUP_LENGTH),
                )
            });
        let directory_groups = groups.collect();
        errors.finish(Self {
            person,
            directory_groups,
        })
    }
}

/// What the rules give someone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RolePreview {
    pub directory_groups: Vec<String>,
    /// Those of the groups that have a rule.
    pub matched: Vec<String>,
    pub admin: bool,
    pub grants: Vec<Grant>,
    /// Why a sign-in would be refused, if it would.
    pub refusal: Option<super::SignInFailure>,
}

/// OpenLDAP writes a comma within a name as `\2C`, and Active Directory and people write `\,`.
fn with_plain_escapes(dn: &str) -> String {
    // An escaped backslash begins no other escape.
    let unescape = |part: &str| {
        ",+\"<>;=#\\"
            .chars()
            .fold(part.to_owned(), |part, special| {
                part.replace(&format!(r"\{:02x}", special as u8), &format!(r"\{special}"))
            })
    };
    Vec::from_iter(dn.split(r"\\").map(unescape)).join(r"\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dn_is_the_same_however_it_is_spaced_and_capitalised() {
        let typed = SignInRule::key_of(" CN=Night Shift, OU = Groups,DC=example\r\n");
        assert_eq!(typed, "cn=night shift,ou=groups,dc=example");
    }

    #[test]
    fn a_dn_is_the_same_however_it_escapes_a_character() {
        let key = SignInRule::key_of;
        assert_eq!(key(r"cn=Sales\2C EMEA,dc=x"), key(r"cn=Sales\, EMEA,dc=x"));
        assert_ne!(key(r"cn=a\\2Cb=c,dc=x"), key(r"cn=a\\,b=c,dc=x"));
    }

    #[test]
    fn spaces_within_a_name_tell_groups_apart() {
        for (one, other) in [
            ("ops, east", "ops,east"),
            (r"cn=a\, b=c,dc=x", r"cn=a\,b=c,dc=x"),
        ] {
            assert_ne!(SignInRule::key_of(one), SignInRule::key_of(other));
        }
    }

    #[test]
    fn a_group_has_one_rule_and_each_error_names_its_rule() {
        let rules = ["ops", " ", "OPS"].map(|group| SignInRule {
            directory_group: group.to_owned(),
            ..SignInRule::default()
        });
        assert_eq!(
            SignInRule::validate_all(&rules, "rules").unwrap_err(),
            [
                InputError::Required.at("rules[1].directory_group"),
                InputError::Repeated.at("rules[2].directory_group")
            ]
        );
    }
}
