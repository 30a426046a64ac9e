//! Resolves the escapes of a string that the scanner has validated.

/// A surrogate without its other half becomes U+FFFD.
pub fn unescape(mut text: &str, out: &mut String) {
    while let Some((plain, escaped)) = text.split_once('\\') {
        out.push_str(plain);
        text = &text[plain.len()..];
        let simple = match escaped.bytes().next() {
            Some(b'u') => {
                let units = std::iter::from_fn(|| {
                    let (digits, rest) = text.strip_prefix("\\u")?.split_at_checked(4)?;
                    text = rest;
                    u16::from_str_radix(digits, 16).ok()
                });
                out.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
                continue;
            }
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            other => other.map_or('\\', char::from),
        };
        out.push(simple);
        text = escaped.get(1..).unwrap_or_default();
    }
    out.push_str(text);
}
