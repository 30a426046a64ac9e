//! Doubles as Java reads and writes them.

/// Rust also reads `inf` and `nan` in any case, which are words here.
#[inline]
pub fn parse_double(text: &str) -> Option<f64> {
    let unsigned = text.trim_start_matches(['+', '-']);
    if unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        text.strip_suffix(['d', 'D', 'f', 'F'])
            .unwrap_or(text)
            .parse()
            .ok()
    } else if matches!(unsigned, "NaN" | "Infinity") {
        text.parse().ok()
    } else {
        None
    }
}

/// Plain from 0.001 up to 10,000,000, and `1.0E10` beyond.
pub fn java_text(number: f64) -> String {
    if number.is_infinite() {
        return if number < 0.0 {
            "-Infinity"
        } else {
            "Infinity"
        }
        .into();
    }
    if number == 0.0 || number.is_nan() || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') {
        text
    } else {
        text.replace('E', ".0E")
    }
}
