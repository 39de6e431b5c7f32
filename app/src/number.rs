//! Parses numbers as people type them, with or without a Chinese input method, and writes large ones.

/// Parses a whole number in ASCII or full-width digits. A blank text reads as 0.
pub fn parse_number(typed: &str) -> Option<u32> {
    let mut digits = typed.trim().chars().map(|digit| match digit {
        '０'..='９' => Some(u32::from(digit) - u32::from('０')),
        _ => digit.to_digit(10),
    });
    digits.try_fold(0_u32, |number, digit| {
        number.checked_mul(10)?.checked_add(digit?)
    })
}

/// Separates the thousands with commas, as all of the console's languages do.
pub fn grouped(number: impl Into<u64>) -> String {
    match number.into() {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", grouped(large / 1000), large % 1000),
    }
}
