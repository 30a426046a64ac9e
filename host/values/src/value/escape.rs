//! Resolves the escapes of a JSON string, or of an expression's, where any other escaped character stands for itself.

/// A surrogate without its other half becomes U+FFFD.
pub fn unescape(mut text: &str, out: &mut String) {
    while let Some(at) = memchr::memchr(b'\\', text.as_bytes()) {
        out.push_str(&text[..at]);
        text = &text[at..];
        let escaped = &text[1..];
        let simple = match escaped.bytes().next() {
            Some(b'u') if unit(text).is_some() => {
                let units = std::iter::from_fn(|| unit(text).inspect(|_| text = &text[6..]));
                out.extend(
                    char::decode_utf16(units)
                        .map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)),
                );
                continue;
            }
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => escaped.chars().next().unwrap_or('\\'),
        };
        out.push(simple);
        text = &escaped[escaped.ceil_char_boundary(1)..];
    }
    out.push_str(text);
}

fn unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

#[cfg(test)]
#[test]
fn an_escape_that_is_none_stands_for_its_character() {
    let mut out = String::new();
    unescape(r"\u00e9\uperé\éx\u1", &mut out);
    assert_eq!(out, "éuperééxu1");
}
