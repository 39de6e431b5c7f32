//! Finds secrets in output that is not UTF-8, before it is decoded.
//!
//! A process gets a secret as UTF-8, and a shell prints those bytes as they are. Decoded as GBK they become other
//! characters, which no mask matches but from which anyone can work out the secret.

use encoding_rs::{Encoding, UTF_8};
use onbeat_protocol::link::{MaskStream, Masker};

/// Masks each of the masks both in UTF-8 and in `encoding`. There is no stream if masking the decoded text is enough.
pub(super) fn stream(masker: &Masker, encoding: &'static Encoding) -> Option<MaskStream> {
    if encoding == UTF_8 {
        return None;
    }
    let forms = |mask: &str| [mask.as_bytes().to_vec(), encode(mask, encoding)];
    Masker::new(masker.masks().flat_map(forms)).stream()
}

/// A character that the encoding lacks is escaped as Python is told to escape it.
fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    let mut bytes = Vec::new();
    for character in text.chars() {
        let mut buffer = [0; 4];
        let (encoded, _, is_lacking) = encoding.encode(character.encode_utf8(&mut buffer));
        match u32::from(character) {
            _ if !is_lacking => bytes.extend_from_slice(&encoded),
            code @ ..=0xff => bytes.extend(format!("\\x{code:02x}").bytes()),
            code @ ..=0xffff => bytes.extend(format!("\\u{code:04x}").bytes()),
            code => bytes.extend(format!("\\U{code:08x}").bytes()),
        }
    }
    bytes
}
