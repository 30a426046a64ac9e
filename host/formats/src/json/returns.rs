//! A lone CR among JSON lines ends a line, unless it is a blank within a valid object that starts the line.

use std::borrow::Cow;

use memchr::{memchr, memrchr};
use serde::de::IgnoredAny;

use crate::frame::lines;

/// The length of the lines that have surely ended, whatever follows.
pub fn whole_lines(bytes: &[u8]) -> usize {
    let mut start = memrchr(b'\n', bytes).map_or(0, |end| end + 1);
    while memchr(b'\r', &bytes[start..]).is_some()
        && let Some(Ok(length) | Err(length)) = leading_object(&bytes[start..])
        && let Some(rest) = memchr(b'\r', &bytes[start + length..])
    {
        start += length + rest + 1;
    }
    start
}

/// Makes each lone CR a line feed. Those within an object move behind it, so that later lines keep their numbers.
pub fn to_line_feeds(bytes: &mut Cow<'_, [u8]>) {
    let (mut start, mut line_feed) = (0, 0);
    for at in Vec::from_iter(lines::lone_returns(bytes)) {
        if at < start {
            continue;
        }
        start += lines::whole(&bytes[start..at]);
        if at >= line_feed {
            line_feed = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |found| at + found);
        }
        let reach = leading_object(&bytes[start..line_feed]).unwrap_or(Err(line_feed - start));
        if let Ok(length) = reach
            && at < start + length
        {
            // The sort is stable, so the other bytes keep their order.
            let object = &mut bytes.to_mut()[start..start + length];
            object.sort_by_key(|&byte| byte == b'\r');
            let returns = object.partition_point(|&byte| byte != b'\r');
            object[returns..].fill(b'\n');
        }
        let (Ok(length) | Err(length)) = reach;
        start = lines::next(bytes, lines::end(bytes, start + length));
    }
    for at in Vec::from_iter(lines::lone_returns(bytes)) {
        bytes.to_mut()[at] = b'\n';
    }
}

/// How far the object at the start of a text without line feeds is valid. `None` if the text ends first.
fn leading_object(text: &[u8]) -> Option<Result<usize, usize>> {
    if !text.starts_with(b"{") {
        return Some(Err(0));
    }
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    match values.next()? {
        Ok(_) => Some(Ok(values.byte_offset())),
        Err(error) => (!error.is_eof()).then(|| Err(error.column().saturating_sub(1))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::pieces::{assert_cut_changes_nothing, records};

    #[test]
    fn a_return_within_an_object_is_a_blank_and_counts_as_a_line_wherever_the_input_is_cut() {
        let format = json!({"type": "json"});
        let bytes =
            b"{\"c\":{}\r,\"a\":\r1}\r\n{\"a\":2}\r{\"a\":\r3}\r{\"a\":\r{\"a\":4}\r{\"a\":5}\n";
        let a = |line: u32, value: &str| json!([line, [null, value, null]]);
        assert_eq!(
            records(&format, &[b"{}\n{}\n{}\n", bytes]).unwrap()[3..],
            [
                a(4, "1"),
                a(7, "2"),
                a(8, "3"),
                json!([10, "reject"]),
                a(11, "4"),
                a(12, "5")
            ]
        );
        for cut in 0..bytes.len() {
            assert_cut_changes_nothing(&format, "{}\n", bytes, cut);
        }
    }
}
