//! Normalizes and compares typed text. Nothing here can fail; validation is in `input`.

/// Removes surrounding whitespace, and the byte order mark that a paste can bring.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Trims, and turns the full-width characters of Chinese input methods into ASCII.
pub fn normalize(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xFEE0).unwrap_or(c),
        '\u{3000}' => ' ',
        _ => c,
    };
    trim(text).chars().map(narrow).collect()
}

/// Returns the trimmed text, unless it is blank. Forms send an empty text for a field that was left
/// alone, so blank counts as absent.
pub(crate) fn non_blank(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(trim).filter(|text| !text.is_empty())
}

/// The form in which names are compared, so that letter case never tells two of them apart.
pub fn name_key(name: &str) -> String {
    trim(name).to_lowercase()
}

pub(crate) fn is_list_separator(c: char) -> bool {
    c.is_whitespace() || ",;，；、".contains(c)
}

/// Splits a typed list at whitespace, and at commas and semicolons of either width.
pub fn list_entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(is_list_separator)
        .filter(|entry| !entry.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_split_however_they_were_pasted() {
        assert_eq!(
            list_entries(" a:1,b:2，c:3\r\n\r\nd:4; e:5、").collect::<Vec<_>>(),
            ["a:1", "b:2", "c:3", "d:4", "e:5"]
        );
    }
}
