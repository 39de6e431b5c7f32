//! The `traceparent` of W3C Trace Context.

use std::fmt;

/// Names a span, and the trace that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent {
    pub trace_id: u128,
    pub span_id: u64,
    pub is_sampled: bool,
}

impl TraceParent {
    /// Gives `None` for a text that the standard says to ignore. A later version may have further fields.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().split('-');
        let mut hexadecimal = |digits: usize| {
            let field = fields.next().filter(|field| {
                field.len() == digits && field.bytes().all(|byte| byte.is_ascii_hexdigit())
            });
            u128::from_str_radix(field?, 16).ok()
        };
        let version = hexadecimal(2).filter(|version| *version != 0xff)?;
        let parent = Self {
            trace_id: hexadecimal(32).filter(|id| *id != 0)?,
            span_id: hexadecimal(16).filter(|id| *id != 0)?.try_into().ok()?,
            is_sampled: hexadecimal(2)? & 1 == 1,
        };
        (version > 0 || fields.next().is_none()).then_some(parent)
    }

    pub fn trace_id_text(&self) -> String {
        format!("{:032x}", self.trace_id)
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = u8::from(self.is_sampled);
        write!(
            f,
            "00-{:032x}-{:016x}-{flags:02x}",
            self.trace_id, self.span_id
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "000102030405060708090a0b0c0d0e0f";

    #[test]
    fn a_traceparent_is_written_back_in_version_zero() {
        let clean = format!("00-{TRACE}-00000000000000ab-01");
        let later_version = format!("01-{TRACE}-00000000000000ab-03-more");
        for text in [
            &clean,
            &format!(" {}\r\n", clean.to_uppercase()),
            &later_version,
        ] {
            assert_eq!(TraceParent::parse(text).unwrap().to_string(), clean);
        }
    }

    #[test]
    fn a_malformed_traceparent_is_not_read() {
        for text in [
            format!("ff-{TRACE}-00000000000000ab-01"),
            format!("00-{TRACE}-0000000000000000-01"),
            format!("00-{:032}-00000000000000ab-01", 0),
            format!("00-{TRACE}-+0000000000000ab-01"),
            format!("00-{TRACE}-00000000000000ab-01-more"),
            format!("00-{TRACE}-00000000000000ab"),
        ] {
            assert_eq!(TraceParent::parse(&text), None, "{text}");
        }
    }
}
