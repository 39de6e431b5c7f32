//! Shortens the long texts in a list, which a page fetches again and again.

const MAX_CHARS: usize = 300;

pub(super) fn shorten(text: &mut String) {
    if let Some((end, _)) = text.char_indices().nth(MAX_CHARS) {
        text.truncate(end);
        text.push('…');
    }
}
