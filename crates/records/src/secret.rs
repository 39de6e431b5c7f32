//! A group's secrets, and the texts that give one away.

use std::collections::BTreeSet;

use onbeat_model::{GroupId, Time};

/// A shorter line of a value, such as a bracket, gives nothing away and occurs everywhere.
const MIN_MASKED_LINE: usize = 4;

/// The masks go out with every order, which must fit into one frame of the link whatever its secrets are.
const MAX_ESCAPED_BYTES: usize = 128 << 10;

/// The characters, beside letters, digits and `-_.`, that URL encoders leave as they are: PHP's `urlencode`, Java's
/// `URLEncoder`, those that follow RFC 3986, Python's `quote`, and JavaScript's `encodeURIComponent` and `encodeURI`.
const KEPT_IN_URLS: [&str; 6] = ["", "*", "~", "~/", "~*!'()", "~*!'();/?:@&=+$,#"];

/// The type is not `Debug`, so that no value can slip into a log.
#[derive(Clone)]
pub struct SecretRecord {
    pub group: GroupId,
    pub name: String,
    pub value: String,
    pub updated_at: Time,
    pub updated_by: String,
}

impl SecretRecord {
    /// The texts to mask. A log is sent in whole lines, so a value is masked line by line, and each line also as a
    /// shell's trace, JSON or a URL would write it.
    pub fn masks(&self) -> Vec<String> {
        let lines = self.value.split(['\r', '\n']).map(str::trim);
        let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
        let longest = lines.iter().map(|line| line.chars().count()).max();
        let shortest_masked = longest.unwrap_or(0).min(MIN_MASKED_LINE);
        let is_masked = |line: &&str| line.chars().count() >= shortest_masked;
        let lines = Vec::from_iter(lines.into_iter().filter(is_masked));
        let mut masks = BTreeSet::from_iter(lines.iter().copied().map(str::to_owned));
        let mut escaped_bytes = 0;
        for spelling in lines.into_iter().flat_map(escaped_spellings) {
            if escaped_bytes + spelling.len() <= MAX_ESCAPED_BYTES && !masks.contains(&spelling) {
                escaped_bytes += spelling.len();
                masks.insert(spelling);
            }
        }
        masks.into_iter().collect()
    }
}

fn escaped_spellings(line: &str) -> Vec<String> {
    let json = serde_json::Value::from(line).to_string();
    let json = &json[1..json.len() - 1];
    let ascii_json = with_unicode_escapes(json, |character| !character.is_ascii());
    let mut spellings = vec![
        // Shells.
        line.replace('\'', r"'\''"),
        line.replace('\'', r#"'"'"'"#),
        with_backslashes(line, " !\"$&'()*,;<>?[\\]^`{|}"),
        with_backslashes(line, r#""$\`"#),
        in_ansi_c_quotes(line),
        // Python's `repr`.
        with_backslashes(line, r"'\"),
        // JSON as most libraries write it, and as PHP, Python, Go and Gson do.
        json.to_owned(),
        ascii_json.replace('/', r"\/"),
        ascii_json,
        with_unicode_escapes(json, |character| "&<>".contains(character)),
        with_unicode_escapes(json, |character| "&<>='".contains(character)),
    ];
    for in_url in KEPT_IN_URLS.map(|kept| with_percent_escapes(line, kept)) {
        spellings.extend([in_url.replace("%20", "+"), in_url]);
    }
    spellings
}

fn with_percent_escapes(line: &str, kept: &str) -> String {
    let escape = |byte: u8| match char::from(byte) {
        plain @ ('0'..='9' | 'A'..='Z' | 'a'..='z' | '-' | '_' | '.') => plain.into(),
        plain if kept.contains(plain) => plain.into(),
        _ => format!("%{byte:02X}"),
    };
    line.bytes().map(escape).collect()
}

fn with_backslashes(line: &str, special: &str) -> String {
    let escape = |character| {
        let backslash = special.contains(character).then_some('\\');
        backslash.into_iter().chain([character])
    };
    line.chars().flat_map(escape).collect()
}

fn with_unicode_escapes(json: &str, is_escaped: fn(char) -> bool) -> String {
    let escape = |unit: &u16| format!(r"\u{unit:04x}");
    let write = |character: char| match is_escaped(character) {
        true => String::from_iter(character.encode_utf16(&mut [0; 2]).iter().map(escape)),
        false => character.into(),
    };
    json.chars().map(write).collect()
}

/// Bash traces a word as `$'…'` if its locale cannot print one of the characters.
fn in_ansi_c_quotes(line: &str) -> String {
    let escape = |byte: u8| match byte {
        b'\t' => r"\t".to_owned(),
        b'\'' | b'\\' => format!(r"\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!(r"\{byte:03o}"),
    };
    line.bytes().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masks(value: &str) -> Vec<String> {
        let secret = SecretRecord {
            group: GroupId(1),
            name: "KEY".to_owned(),
            value: value.to_owned(),
            updated_at: Time::UNIX_EPOCH,
            updated_by: String::new(),
        };
        secret.masks()
    }

    #[test]
    fn a_value_is_masked_line_by_line_but_for_its_shortest_lines() {
        assert_eq!(
            masks("{\r\n  first\r\n\r\nsecond\n}\n"),
            ["first", "second"]
        );
        assert_eq!(masks("ab\ncd"), ["ab", "cd"]);
    }

    #[test]
    fn a_value_is_masked_as_shells_json_and_urls_write_it() {
        let masks = masks(r#"it's "密""#);
        for spelling in [
            r#"it'\''s "密""#,
            r#"it'"'"'s "密""#,
            r#"it\'s "\345\257\206""#,
            r#"it\'s\ \"密\""#,
            r#"it\'s "密""#,
            r#"it's \"密\""#,
            r#"it's \"\u5bc6\""#,
            r#"it\u0027s \"密\""#,
            "it%27s%20%22%E5%AF%86%22",
            "it%27s+%22%E5%AF%86%22",
        ] {
            assert!(masks.iter().any(|mask| mask == spelling), "{spelling}");
        }
    }

    #[test]
    fn a_value_is_masked_as_php_and_go_write_json() {
        let masks = masks("a/b&c=😀");
        for spelling in [r"a\/b&c=\ud83d\ude00", r"a/b\u0026c=😀"] {
            assert!(masks.iter().any(|mask| mask == spelling), "{spelling}");
        }
    }

    #[test]
    fn a_value_is_masked_as_declare_and_each_url_encoder_write_it() {
        let masks = masks("p@$s !*~/");
        for spelling in [
            r"p@\$s !*~/",
            "p%40%24s+%21%2A%7E%2F",
            "p%40%24s+%21*%7E%2F",
            "p%40%24s%20%21%2A~%2F",
            "p%40%24s%20%21%2A~/",
            "p%40%24s%20!*~%2F",
            "p@$s%20!*~/",
        ] {
            assert!(masks.iter().any(|mask| mask == spelling), "{spelling}");
        }
    }

    #[test]
    fn the_masks_of_the_largest_value_are_bounded_and_hold_the_value_itself() {
        let value = "密 '\"/~*!&".repeat(1800);
        let masks = masks(&value);
        assert!(masks.contains(&value));
        assert!(masks.concat().len() <= value.len() + MAX_ESCAPED_BYTES);
    }
}
