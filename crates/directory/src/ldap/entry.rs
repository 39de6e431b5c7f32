//! Reads a person's entry, in the dialects of OpenLDAP, Active Directory and 389 Directory Server.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use ldap3::SearchEntry;

/// The attributes that are asked for, beside the name and the id.
pub const ATTRIBUTES: [&str; 5] = [
    "memberOf",
    "userAccountControl",
    "accountExpires",
    "nsAccountLock",
    "pwdAccountLockedTime",
];

/// The flag `ACCOUNTDISABLE` in Active Directory's `userAccountControl`.
const ACCOUNT_DISABLED: u64 = 0x2;
/// Active Directory counts time in steps of 100 ns from 1601.
const STEPS_PER_SECOND: u64 = 10_000_000;
const SECONDS_FROM_1601_TO_1970: u64 = 11_644_473_600;
/// OpenLDAP's mark for a lock that an administrator has set. Any other time is a lock after wrong
/// passwords, which a stranger can bring about and which must not cost the person their tokens.
const LOCKED_FOR_GOOD: &str = "000001010000Z";

pub struct Entry {
    pub dn: String,
    /// The keys are in lower case, since a server may spell an attribute in its own way.
    values: HashMap<String, Vec<Vec<u8>>>,
}

impl From<SearchEntry> for Entry {
    fn from(entry: SearchEntry) -> Self {
        let texts = entry.attrs.into_iter().map(|(attribute, texts)| {
            (
                attribute,
                texts.into_iter().map(String::into_bytes).collect(),
            )
        });
        let values = texts
            .chain(entry.bin_attrs)
            .map(|(attribute, values)| (attribute.to_lowercase(), values));
        Self {
            dn: entry.dn,
            values: values.collect(),
        }
    }
}

impl Entry {
    pub fn bytes(&self, attribute: &str) -> Option<&[u8]> {
        self.values
            .get(&attribute.to_lowercase())?
            .first()
            .map(Vec::as_slice)
    }

    pub fn text(&self, attribute: &str) -> Option<&str> {
        str::from_utf8(self.bytes(attribute)?).ok()
    }

    /// Gives `None` if the server has sent only a range of the values, as Active Directory does from
    /// 1,500 on.
    pub fn member_of(&self) -> Option<Vec<String>> {
        if self
            .values
            .keys()
            .any(|key| key.starts_with("memberof;range="))
        {
            return None;
        }
        let groups = self.values.get("memberof").into_iter().flatten();
        Some(
            groups
                .map(|dn| String::from_utf8_lossy(dn).into_owned())
                .collect(),
        )
    }

    pub fn is_disabled(&self, now: SystemTime) -> bool {
        let number = |attribute| self.text(attribute)?.parse::<u64>().ok();
        let expires_at = number("accountExpires")
            .filter(|steps| *steps != 0)
            .and_then(|steps| {
                let seconds = (steps / STEPS_PER_SECOND).saturating_sub(SECONDS_FROM_1601_TO_1970);
                SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
            });
        number("userAccountControl").is_some_and(|flags| flags & ACCOUNT_DISABLED != 0)
            || expires_at.is_some_and(|at| at <= now)
            || self
                .text("nsAccountLock")
                .is_some_and(|lock| lock.eq_ignore_ascii_case("true"))
            || self.text("pwdAccountLockedTime") == Some(LOCKED_FOR_GOOD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry_with(attribute: &str, value: &str) -> Entry {
        Entry::from(SearchEntry {
            dn: String::new(),
            attrs: [(attribute.to_owned(), vec![value.to_owned()])].into(),
            bin_attrs: HashMap::new(),
        })
    }

    #[test]
    fn each_kind_of_server_has_its_way_to_disable_a_person() {
        let in_2027 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        for (attribute, value, is_disabled) in [
            ("userAccountControl", "512", false),
            ("USERACCOUNTCONTROL", "66050", true),
            ("accountExpires", "0", false),
            ("accountExpires", "9223372036854775807", false),
            ("accountExpires", "134444735990000000", true),
            ("accountExpires", "134444736010000000", false),
            ("nsAccountLock", "TRUE", true),
            ("pwdAccountLockedTime", "000001010000Z", true),
            ("pwdAccountLockedTime", "20270102030405Z", false),
        ] {
            assert_eq!(
                entry_with(attribute, value).is_disabled(in_2027),
                is_disabled,
                "{attribute}: {value}"
            );
        }
    }

    #[test]
    fn a_range_of_groups_is_not_taken_for_all_of_them() {
        assert_eq!(
            entry_with("memberOf", "cn=a").member_of().unwrap(),
            ["cn=a"]
        );
        assert_eq!(
            entry_with("memberOf;range=0-1499", "cn=a").member_of(),
            None
        );
    }
}
