//! The lists that a file of definitions has, and what names an entry of each.

use onbeat_model::name_key;

use crate::cli::yaml::Node;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum List {
    Calendars,
    Channels,
    SignInRules,
    Jobs,
    Groups,
}

impl List {
    pub const EXPECTED: &str =
        "A file has the lists `jobs`, `calendars`, `groups`, `channels` and `sign_in_rules`.";

    pub fn named(key: &str) -> Option<Self> {
        match key {
            "calendars" => Some(Self::Calendars),
            "channels" => Some(Self::Channels),
            "sign_in_rules" => Some(Self::SignInRules),
            "jobs" => Some(Self::Jobs),
            "groups" => Some(Self::Groups),
            _ => None,
        }
    }

    /// The fields by which an entry is matched.
    pub fn name_fields(self) -> &'static [&'static str] {
        match self {
            Self::Jobs => &["group", "name"],
            Self::SignInRules => &["directory_group"],
            Self::Calendars | Self::Channels | Self::Groups => &["name"],
        }
    }

    /// As much of the entry's name as it has, such as `billing/tidy`.
    pub fn name_of(self, entry: &Node) -> String {
        let fields = self.name_fields().iter();
        Vec::from_iter(fields.filter_map(|field| entry.text_of(field))).join("/")
    }

    /// What the entry is matched by, if it has its whole name.
    pub fn key_of(self, entry: &Node) -> Option<String> {
        let fields = self.name_fields().iter();
        let parts = fields.map(|field| entry.text_of(field).map(name_key));
        Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
    }
}
